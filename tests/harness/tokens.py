"""A node that demands tokens, and clients that have one."""

from .client import Client
from .node import Node


class Holder(Client):
    """A client that shows its token with every request."""

    def __init__(self, node: Node, token: str) -> None:
        super().__init__(lambda: node.url)
        self.token = token
        self._http.headers["authorization"] = f"Bearer {token}"


class Guarded:
    """Makes the node's first token, `root`, over HTTP."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.admin = Holder(node, node.api.post("tokens", {"name": "root", "role": "admin"})["token"])
        self._holders = [self.admin]

    def holder(self, name: str, role: str, *patterns: str) -> Holder:
        made = self.admin.post("tokens", {"name": name, "role": role, "patterns": list(patterns) or None})
        return self.holding(made["token"], self.node)

    def holding(self, token: str, node: Node) -> Holder:
        self._holders.append(Holder(node, token))
        return self._holders[-1]

    def revoke(self, name: str) -> None:
        assert self.admin.request("DELETE", f"tokens/{name}").status_code == 204

    def close(self) -> None:
        for holder in self._holders:
            holder.close()
