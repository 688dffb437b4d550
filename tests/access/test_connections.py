"""Timeouts for slow and idle clients, and the cap on connections."""

import re
import resource
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection
from urllib.parse import urlsplit

import httpx
import pytest
import websocket

from harness import eventually
from harness.messaging import encode

POST = b"POST /api/v1/queues/q/messages HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\n"
MEGABYTES = b"x" * (6 << 20)


@pytest.fixture
def connect():
    with ExitStack() as sockets:

        def connect(address, first=b""):
            made = sockets.enter_context(socket.create_connection(address, timeout=30))
            made.sendall(first)
            return made

        yield connect


def http_port(node):
    return "127.0.0.1", urlsplit(node.url).port


def rest(peer):
    """All that comes until the server closes the connection."""
    found = b""
    try:
        while more := peer.recv(1 << 20):
            found += more
    except ConnectionResetError:
        pass
    return found


def trickle(peer):
    """Sends a byte every 50 ms for as long as the server says nothing, and gives what it says then."""
    for _ in range(600):
        if select.select([peer], [], [], 0.05)[0]:
            return rest(peer)
        peer.send(b"x")
    raise AssertionError("the server is still listening")


def fresh_status(node, path="/health/ready"):
    return httpx.get(node.url + path, trust_env=False, verify=False).status_code


def test_a_client_that_does_not_introduce_itself_is_cut_off(start_node, connect):
    node = start_node("--handshake-timeout", "1s")
    silent = [connect(http_port(node)), connect(node.stomp)]
    headers = [connect(address, b"GET /ws HTTP/1.1\r\nX: ") for address in (http_port(node), node.stomp)]
    frame = connect(node.stomp, b"CONNECT\nlogin:")
    page = websocket.create_connection("ws://{}:{}".format(*node.stomp), timeout=30, http_no_proxy=["*"])

    with ThreadPoolExecutor() as pool:
        *answers, error = pool.map(trickle, [*headers, frame])

    assert answers + [rest(peer) for peer in silent] == [b""] * 4
    assert b"--handshake-timeout" in error
    assert "--handshake-timeout" in page.recv()
    page.close()


def test_a_trickled_body_or_frame_is_refused_and_nothing_is_stored(start_node, connect, clients):
    node = start_node("--read-timeout", "500ms")

    answer = trickle(connect(http_port(node), POST + b"Content-Length: 100000\r\n\r\n"))
    assert re.match(rb"HTTP/1.1 408 .*--read-timeout", answer, re.DOTALL)
    client = clients.wire(node.stomp)
    client.socket.sendall(b"SEND\ndestination:/queue/q\n\n")
    assert b"--read-timeout" in trickle(client.socket)
    assert node.api.items("queues") == []


def test_a_steady_upload_may_take_longer_than_the_timeout(start_node, connect):
    node = start_node("--read-timeout", "1500ms")
    upload = connect(http_port(node), POST + b"Content-Length: %d\r\n\r\n" % (20 << 14))

    for _ in range(20):
        assert not select.select([upload], [], [], 0.1)[0]
        upload.sendall(b"x" * (1 << 14))

    assert upload.recv(4096).startswith(b"HTTP/1.1 202")


def test_an_idle_connection_is_closed_but_those_that_wait_for_the_server_are_not(start_node, connect, clients):
    node = start_node(*(f"--{name}-timeout=1s" for name in ("handshake", "idle", "read", "write")))
    subscriber = clients.wire(node.stomp)
    subscriber.subscribe("/queue/news")
    page = websocket.create_connection("ws://{}:{}".format(*node.stomp), timeout=30, http_no_proxy=["*"])
    page.send(encode("CONNECT"))
    assert page.recv().startswith("CONNECTED")
    events = connect(http_port(node), b"GET /api/v1/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
    poll = HTTPConnection(*http_port(node), timeout=30)

    poll.request("POST", "/api/v1/queues/empty/receive?wait=2s")
    assert poll.getresponse().read() == b'{"items":[]}'
    assert rest(poll.sock) == b""

    poll.close()
    assert events.recv(1 << 20).startswith(b"HTTP/1.1 200")
    page.send(encode("SEND", {"destination": "/queue/news"}, "still here"))
    assert subscriber.next().text == "still here"
    assert events.recv(4096)
    page.close()


def test_a_client_that_does_not_read_is_cut_off_and_its_messages_are_released(start_node, connect, clients):
    node = start_node("--write-timeout", "500ms")
    for _ in range(2):
        node.api.send("q", MEGABYTES)

    clients.wire(node.stomp).write("SUBSCRIBE", {"destination": "/queue/q", "id": 1, "ack": "client"})
    node.wait_for_log("--write-timeout")
    assert len(node.api.take("q", 2)) == 2

    node.api.send("q", MEGABYTES)
    reader = connect(http_port(node), b"POST /api/v1/queues/q/receive HTTP/1.1\r\nHost: localhost\r\n\r\n")
    node.wait_for_log(f"--write-timeout.*:{reader.getsockname()[1]}")
    assert len(rest(reader)) < len(MEGABYTES)


def test_a_busy_consumer_is_kept_by_its_heart_beats(start_node, clients):
    node = start_node("--write-timeout", "1s")
    # Nothing slow may come between the busy consumer's subscription and its first heart-beat.
    for queue in ("q", "other"):
        node.api.send(queue, MEGABYTES)
    busy, silent = clients.wire(node.stomp), clients.wire(node.stomp)
    busy.subscribe("/queue/q", ack="client", **{"activemq.prefetchSize": 1})
    select.select([busy.socket], [], [], 30)
    silent.write("SUBSCRIBE", {"destination": "/queue/other", "id": 1, "ack": "client"})

    eventually(lambda: busy.socket.send(b"\n") and "--write-timeout" in node.log)

    assert busy.next().body == MEGABYTES
    assert node.log.count("--write-timeout") == 1


def test_both_ports_and_websockets_share_one_cap(start_node, clients):
    node = start_node(env={"BATON_MAX_CONNECTIONS": "2"})
    client = clients.wire(node.stomp)
    page = websocket.create_connection(node.url.replace("http", "ws") + "/ws", timeout=30, http_no_proxy=["*"])
    page.send(encode("CONNECT"))
    assert page.recv().startswith("CONNECTED")

    refused = node.api.request("POST", "queues/q/messages", "x" * 10_000)
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert "limit of 2 connections (--max-connections)" in refused.json()["detail"]
    late = clients.wire(node.stomp, connects=False)
    late.write("CONNECT")
    assert "--max-connections" in late.refusal()["message"]
    assert fresh_status(node, "/health/live") == 200
    client.send("/queue/q", "still served")

    page.close()
    eventually(lambda: fresh_status(node) == 200)


def test_the_cap_leaves_open_files_for_the_database(start_node, connect, clients):
    node = start_node(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 256)))
    node.wait_for_log("at most 64 connections, since the limit on open files is 256")
    client = clients.wire(node.stomp)

    crowd = [connect(http_port(node)) for _ in range(300)]

    assert rest(crowd[-1]) == b""
    client.subscribe("/queue/q")
    client.send("/queue/q", "hello")
    assert client.next().text == "hello"
    assert "Cannot accept" not in node.log
