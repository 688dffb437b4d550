"""Bad input gets a problem document that names the cause, and stores nothing."""

import http.client
import socket
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import pytest

from harness import EXAMPLES

JSON = {"content-type": "application/json"}
PLACE = "POST processes/order/operations/place"
SEND = "POST queues/q/messages"
UUID = "00000000-0000-0000-0000-000000000000"


def batch(bad):
    return {"messages": [{"body": "good"}, bad]}


# The request, its body, and the status and words of the answer. A `str` is sent as it is, marked as JSON.
REFUSALS = [
    ("GET /processes", None, 404, "did you mean /api/v1/processes?"),
    ("POST queue/q/messages", 1, 404, "did you mean /api/v1/queues/q/messages?"),
    ("GET /nowhere", None, 404, "/openapi.json"),
    ("DELETE deployments", None, 405, "expected POST, found DELETE"),
    ("PUT processes/order/operations/place", None, 405, "expected GET or POST, found PUT"),
    ("GET processes/ordr", None, 404, 'did you mean "order"?'),
    ("GET processes/%00", None, 404, "no process"),
    ("GET processes/%FF", None, 400, "UTF-8"),
    ("GET processes?limit=1001", None, 400, 'from 1 to 1000, found "1001"'),
    ("GET processes/order?x=1", None, 400, "expected no query parameter"),
    ("GET instances?status=runing", None, 400, 'did you mean "running"?'),
    ("GET instances?proces=order", None, 400, 'did you mean "process"?'),
    ("GET instances?cursor=x", None, 400, "`cursor`"),
    ("GET instances/7", None, 404, "UUID"),
    (f"GET instances/{UUID}/history", None, 404, "no instance"),
    (f"POST instances/{UUID}/retry", None, 404, "no instance"),
    (f"GET replies/{UUID}", None, 404, "no reply"),
    ("POST deployments", None, 400, "empty body"),
    ("POST deployments", "PK\x03\x04 cut short", 400, "zip"),
    ("POST deployments", "--x\r\nContent-Disposition: form-data; name=a\r\n\r\n<pro", 400, "multipart"),
    ("POST deployments", "<process", 422, "process.xml:1:"),
    ("POST deployments", {"xml": "no"}, 422, "process.xml:1:"),
    ("POST processes/order/operations/plac", {"orderId": 1}, 404, "it has "),
    (PLACE, '{"orderId": ', 400, "expected JSON"),
    (PLACE, "[" * 129 + "]" * 129, 400, "limit of 128"),
    (PLACE, {"id": 1}, 422, ".body.orderId"),
    (f"{PLACE}?wait=soon", {"orderId": 1}, 400, "`wait`, expected a duration"),
    (f"{SEND}?correlationID=1", 1, 400, 'did you mean "correlationId"?'),
    (f"{SEND}?priority=10", 1, 400, "from 0 to 9"),
    (f"{SEND}?ttl=-PT1S", 1, 400, "not negative"),
    (f"{SEND}?replyTo=/pipe/x", 1, 400, "/queue/orders"),
    (f"{SEND}?group=a&group=b", 1, 400, "once"),
    (f"{SEND}?property.=1", 1, 400, "a name for each property"),
    (f"{SEND}?type=%FF", 1, 400, "UTF-8"),
    ("POST queues/a%00b/messages", 1, 422, "control characters"),
    (f"POST queues/{'q' * 256}/messages", 1, 422, "255 bytes"),
    ("POST topics/a.*/messages", 1, 422, "`*`"),
    ("POST queues/q/request?replyTo=x", 1, 400, "expected no replyTo"),
    ("POST queues/q/batch", [1], 400, "expected a JSON object"),
    ("POST queues/q/batch", {}, 400, "expected the field `messages`"),
    ("POST queues/q/batch", batch({"bdy": 1}), 400, 'did you mean "body"?'),
    ("POST queues/q/batch", batch({"priority": "high"}), 400, "`messages[1].priority`: expected a whole number"),
    ("POST queues/q/batch", batch({"priority": 10}), 400, "from 0 to 9"),
    ("POST queues/q/batch", batch({"properties": {"a": [1]}}), 400, 'property "a"'),
    ("POST queues/q/batch", batch({"bodyBase64": "!"}), 400, "base64"),
    ("POST queues/q/batch", batch({"body": "<a>", "contentType": "text/xml"}), 400, "expected XML"),
    ("POST queues/q/batch", batch({"body": "é", "contentType": "text/plain; charset=latin1"}), 400, "bodyBase64"),
    ("POST queues/q/batch", batch({"body": "ab", "contentType": "text/plain; charset=utf-16"}), 400, "bodyBase64"),
    ("POST queues/q/batch", {"messages": [{}] * 10_001}, 413, "at most 10000"),
    ("POST queues/kept/receive?max=0", None, 400, "from 1 to 1000"),
    ("POST queues/kept/receive?ack=atuo", None, 400, 'did you mean "auto"?'),
    ("POST queues/kept/receive?lease=0s", None, 400, "above zero"),
    ("POST queues/kept/receive?selector=a%20%3D", None, 400, "position 4"),
    ("POST queues/kept/ack", {"receipts": ["x"]}, 400, "expected the receipt"),
    ("POST queues/kept/move", {"to": "/topic/t"}, 400, "expected a queue"),
    ("DELETE queues/kept/messages?selector=", None, 400, "blank"),
    ("DELETE queues/kept/messages", {"selector": "a = 1"}, 400, "expected no body"),
    ("GET queues/q", None, 404, "no queue"),
    ("GET queues?cursor=%00", None, 400, "`cursor`"),
    ("PUT queues/q", {"maxDelivery": 1}, 400, 'did you mean "maxDeliveries"?'),
    ("PUT queues/q", {"order": "seriel"}, 400, 'did you mean "serial"?'),
    ("PUT queues/q", {"order": 3}, 400, "`order`: expected a string"),
    ("PUT queues/q", {"maxDepth": -1}, 400, "`maxDepth`: expected a whole number"),
    ("PUT queues/q", {"maxDeliveries": 0}, 422, "at least 1"),
    ("PUT subscriptions/s", {"topic": "a.>.b"}, 422, ">"),
    ("PUT subscriptions/s", {"topic": "a\0"}, 422, "control"),
    ("PUT subscriptions/s", {"topic": "a", "selector": "a = 'x"}, 400, "position 5"),
]


def everything(api):
    lists = ["processes", "instances", "processes/order/messages", "queues", "topics", "subscriptions"]
    return [api.items(path) for path in lists]


def test_bad_requests_are_refused_with_their_cause_and_change_nothing(api):
    api.deploy(EXAMPLES / "order.xml")
    api.send("kept", 1)
    before = everything(api)

    wrong = []
    for request, body, status, words in REFUSALS:
        response = api.request(*request.split(), body, headers=JSON)
        is_problem = response.headers.get("content-type") == "application/problem+json"
        problem = response.json() if is_problem else {}
        if not (response.status_code == status == problem.get("status") and words in problem["detail"]):
            wrong.append(f"{request}: {response.status_code} {response.text}")

    assert not wrong, "\n".join(wrong)
    assert everything(api) == before
    assert api.request("DELETE", "deployments").headers["allow"] == "POST"
    assert api.request("POST", "queues/q/messages", b"x", headers={"content-encoding": "gzip"}).status_code == 415


def test_a_connection_outlives_an_answer_that_came_before_the_body(node):
    connection = http.client.HTTPConnection(urlsplit(node.url).netloc, timeout=30)
    for path, status in [("nowhere", 404), ("queues", 405), ("queues/q/ack?x=1", 400), ("queues/q/receive", 200)] * 2:
        connection.request("POST", f"/api/v1/{path}", headers={"content-length": "2"})
        response = connection.getresponse()
        response.read()
        assert response.status == status
        connection.send(b"{}")
    connection.close()


def test_an_oversized_body_is_refused_however_it_is_sent(start_node):
    node = start_node(env={"BATON_MAX_BODY": "1KiB"})
    url = f"{node.url}/api/v1/queues/q/messages"

    with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30) as connection:
        connection.sendall(
            b"POST /api/v1/queues/q/messages HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1025\r\n\r\n"
        )
        assert connection.recv(4096).startswith(b"HTTP/1.1 413"), "the length alone is enough"
    # This client reads nothing until it has sent everything. It sends an iterator in chunks, without a length.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for body in (b"x" * 20_000_000, iter([b"x" * 1000] * 5000)):
        with pytest.raises(urllib.error.HTTPError) as refusal:
            opener.open(url, body)
        assert refusal.value.code == 413
        assert b"limit of 1024 bytes" in refusal.value.read()

    assert node.api.items("queues") == []
    node.api.send("q", b"x" * 1024)


def test_the_deepest_and_largest_bodies_allowed_are_taken(api):
    api.deploy("""<process name="echo" xmlns="urn:baton:process">
        <receive operation="go" variable="b" createInstance="yes"/>
        <reply operation="go"><body>$b | tojson | length</body></reply>
    </process>""")
    assert api.call("echo", "go", "[" * 128 + "]" * 128, headers=JSON) == 256

    api.send("q", "x" * (16 << 20))
    assert api.request("POST", "queues/q/messages", "x" * (16 << 20) + "x").status_code == 413
    assert len(api.take("q")[0]["body"]) == 16 << 20
