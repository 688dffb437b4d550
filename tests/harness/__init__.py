"""Real parts for end-to-end tests: PostgreSQL, the `baton` binary, a client for it and a partner for it to call."""

from .client import ApiError, Client
from .messaging import Clients, texts
from .node import BINARY, EXAMPLES, ROOT, Node, run_baton
from .partner import Partner, Reply, Request
from .postgres import Database, Postgres
from .proxy import Proxy
from .waiting import eventually

__all__ = [
    "BINARY",
    "EXAMPLES",
    "ROOT",
    "ApiError",
    "Client",
    "Clients",
    "Database",
    "Node",
    "Partner",
    "Postgres",
    "Proxy",
    "Reply",
    "Request",
    "eventually",
    "run_baton",
    "texts",
]
