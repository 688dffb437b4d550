"""What the harness needs from the machine: the project's folder, and a user who is not root."""

import os
import pwd
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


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
