"""STOMP over WebSocket, with @stomp/stompjs under Node."""

import subprocess

import pytest
import websocket

from harness import ROOT
from harness.messaging import encode


def url(node, place):
    return "ws://{}:{}".format(*node.stomp) if place == "stomp port" else node.url.replace("http", "ws") + place


@pytest.mark.parametrize(("place", "version"), [("/stomp", "1.2"), ("/ws", "1.1"), ("stomp port", "1.0")])
def test_stompjs_sends_receives_and_settles(start_node, place, version):
    node = start_node("--max-body", "1MiB")
    command = ["node", ROOT / "tests/stompjs/scenario.js", url(node, place), version]

    result = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert result.returncode == 0, result.stderr
    assert node.api.queue("js")["counts"].items() >= {"in": 2, "consumed": 2}.items()


@pytest.mark.parametrize("place", ["/ws", "stomp port"])
def test_only_pages_of_the_servers_host_or_a_listed_origin_may_connect(start_node, place):
    node = start_node("--allow-origin", "https://shop.example")

    def connect(origin):
        return websocket.create_connection(url(node, place), origin=origin, timeout=30, http_no_proxy=["*"])

    for origin in ("http://localhost:3000", "https://shop.example"):
        page = connect(origin)
        page.send(encode("CONNECT"))
        assert page.recv().startswith("CONNECTED")
        page.close()
    for origin in ("https://other.example", "null"):
        with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
            connect(origin)
