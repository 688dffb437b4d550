"""What the harness needs from the machine: the project's folder, ports, and a user who is not root."""

import os
import pwd
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


def reserve_port(cleanup: ExitStack) -> int:
    """A socket that is bound and does not listen keeps the port from others, and leaves it to a server."""
    holder = cleanup.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def as_ordinary_user() -> dict[str, Any]:
    """Arguments for `subprocess` that give up root, if the tests run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def ordinary_users_folder() -> Path:
    """A new folder that belongs to that user. It is in /tmp, since they may not be able to reach root's TMPDIR."""
    folder = Path(tempfile.mkdtemp(prefix="baton-test-", dir="/tmp")).resolve()
    if user := as_ordinary_user():
        os.chown(folder, user["user"], user["group"])
    return folder
