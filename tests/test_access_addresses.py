"""A server that listens on every address, in a network namespace that has only loopback."""

import fcntl
import socket
import struct
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness import Clients, Node, run_baton

SET_FLAGS, UP = 0x8914, 1


def test_any_address_beyond_loopback_demands_a_token_on_both_ports(tmp_path):
    if subprocess.run("unshare --net true", shell=True, capture_output=True).returncode:
        pytest.skip("this user cannot make a network namespace")

    inside = subprocess.run(["unshare", "--net", sys.executable, __file__, tmp_path], capture_output=True, text=True)

    assert inside.returncode == 0, inside.stderr


def scenario(folder):
    assert "lo" in dict(socket.if_nameindex()).values()
    assert Path("/proc/net/route").read_text().count("\n") <= 1, "this is not a namespace of its own"
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sh22x", b"lo", UP))
    with closing(Node(folder, ["--stomp", "0.0.0.0:0"])) as node, closing(Clients()) as clients:
        node.start().wait_for_log("baton token create NAME")
        assert node.api.request("GET", "processes").status_code == 401
        assert node.api.request("POST", "tokens", {"name": "me", "role": "admin"}).status_code == 401
        wire = clients.wire(("127.0.0.1", node.stomp[1]), connects=False)
        wire.write("CONNECT")
        assert "expected a token" in wire.refusal().text

        token = run_baton("token", "create", "me", "--role", "admin", cwd=folder).stdout.strip()
        clients.wire(("127.0.0.1", node.stomp[1]), {"passcode": token}).send("/queue/q", "in")


if __name__ == "__main__":
    scenario(Path(sys.argv[1]))
