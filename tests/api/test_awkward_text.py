"""NUL, invalid UTF-8, emoji and 100 KB of text, at every endpoint: each works, or is refused with a short reason."""

import contextlib
import hashlib
import http.client
import json
import socket
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

import pytest

from harness import EXAMPLES, eventually
from harness.desk import FILES, envelope
from harness.scenario import process

# PostgreSQL would compress a repetitive text until it fitted an index.
NOISE = "".join(hashlib.sha256(b"%d" % number).hexdigest() for number in range(1600)).encode()
TEXTS = {
    "NUL": b"a\0b",
    "invalid UTF-8": b"a\xff\xc3b",
    "emoji": "a👩‍🚀b".encode(),
    "10 KB": NOISE[:10_000],
    "100 KB": NOISE[:100_000],
}
HOLE = "HOLE"
JSON = {"content-type": "application/json"}
XML = {"content-type": "text/xml"}

each_text = pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS.keys())


@dataclass
class Answer:
    status: int
    body: bytes

    def json(self):
        return json.loads(self.body)


def ask(node, text, method, path, body="", headers=None):
    """Sends a request as no HTTP library would, with the text in the place of each HOLE."""
    address = urlsplit(node.url)
    if isinstance(body, str):
        content = body.encode().replace(HOLE.encode(), text)
    else:
        content, headers = (
            json.dumps(body).encode().replace(HOLE.encode(), text.replace(b"\0", rb"\u0000")),
            JSON | (headers or {}),
        )
    target = (path if path.startswith("/") else f"/api/v1/{path}").replace(HOLE, quote(text))
    fields = {"host": address.netloc, "connection": "close", "content-length": len(content), **(headers or {})}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items()).encode().replace(HOLE.encode(), text)
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        connection.sendall(f"{method} {target} HTTP/1.1\r\n".encode() + head + b"\r\n" + content)
        response = http.client.HTTPResponse(connection)
        response.begin()
        return Answer(response.status, response.read())


def complaint(answer, request, text):
    """What is wrong with the answer, if anything. HTTP's own refusals of a request's head have no body."""
    is_own = answer.status == 414 or (answer.status == 400 and b"\0" in text)
    is_clear = 0 < len(answer.body) < 3000 or (is_own and not answer.body)
    if answer.status < 400 or (answer.status < 500 and is_clear):
        return []
    return [f"{request}: {answer.status}, {len(answer.body)} bytes: {answer.body[:200]!r}"]


@each_text
def test_every_parameter_of_every_route(node, api, text):
    api.deploy(EXAMPLES / "order.xml")
    api.send("order", 1)
    instance = api.call("order", "place", {"orderId": 1})["instanceId"]
    ordinary = {"id": instance, "messageId": instance, "version": 1, "number": 1, "operation": "pay"}

    wrong, asked = [], 0
    for path, methods in api.get("/openapi.json")["paths"].items():
        for method, operation in methods.items():
            parameters = [(one["in"], one["name"]) for one in operation.get("parameters", [])]
            is_stream = "text/event-stream" in json.dumps(operation["responses"])
            for place, name in [] if is_stream else parameters:
                parts = {one: ordinary.get(one, "order") for where, one in parameters if where == "path"}
                query = {"wait": "1ms"} if ("query", "wait") in parameters else {}
                headers = {}
                {"path": parts, "query": query, "header": headers}[place][name] = HOLE
                target = path.format(**parts) + "?" + "&".join(f"{key}={value}" for key, value in query.items())
                answer = ask(node, text, method.upper(), target, "", headers)
                # Nobody replies to a request on a queue, and every failure of SOAP 1.1 is a 500.
                if answer.status != 504 and b"soap:Client" not in answer.body[:3000]:
                    wrong += complaint(answer, f"{method} {target} {headers}", text)
                asked += 1

    assert not wrong, "\n".join(wrong)
    assert asked > 150


@each_text
def test_names_and_reasons_in_bodies(node, api, text):
    api.deploy(EXAMPLES / "order.xml")
    api.send("q", 1)
    instance = f"instances/{api.call('order', 'place', {'orderId': 1})['instanceId']}"
    start = '<receive operation="go" createInstance="yes"/>'
    form = '--x\r\nContent-Disposition: form-data; name="f"; filename="HOLE.xml"\r\n\r\n{}\r\n--x--\r\n'
    requests = [
        ("POST", "deployments", process(HOLE, start)),
        ("POST", "deployments", form.format(process("filed", start))),
        *[
            ("POST", "deployments", process("p", f'<receive createInstance="yes" {attributes}/>'))
            for attributes in ('operation="HOLE"', 'queue="HOLE"', 'topic="HOLE"', 'schedule="HOLE"', 'HOLE="1"')
        ],
        ("PUT", "subscriptions/s", {"topic": HOLE}),
        ("PUT", "subscriptions/s", {"topic": "t", "selector": f"a = '{HOLE}'"}),
        ("PUT", "queues/q", {"order": HOLE}),
        ("PUT", "queues/q", {HOLE: 1}),
        ("PUT", "queues/q", {"maxDepth": HOLE}),
        ("POST", "queues/q/ack", {"receipts": [HOLE]}),
        ("POST", "queues/q/move", {"to": HOLE}),
        ("POST", "queues/q/resubmit", {"ids": [HOLE]}),
        *[("POST", "queues/q/batch", {"messages": [{field: HOLE}]}) for field in ("replyTo", "contentType", "ttl")],
        ("POST", "queues/q/messages", "1", {"content-type": f"text/plain; charset={HOLE}"}),
        ("POST", "queues/q/messages", "1", {"content-type": HOLE}),
        ("POST", "processes/order/operations/pay", {"orderId": 9}, {"x-any": HOLE, "idempotency-key": HOLE}),
        ("PATCH", f"{instance}/variables", {HOLE: 1}),
        ("PATCH", f"{instance}/variables", {"order": HOLE}),
        ("POST", f"{instance}/fire-timer", {"activity": HOLE}),
        ("POST", f"{instance}/migrate", {"version": 1, "mapping": {HOLE: HOLE}}),
        ("POST", f"{instance}/suspend", {"reason": HOLE}, {"baton-operator": "ops"}),
        ("POST", "jobs?process=order", {"action": "resume", "reason": HOLE}),
        ("POST", "jobs?process=order", {"action": "setVariables", "variables": {HOLE: HOLE}}),
        ("POST", "jobs?process=order", {"action": "fireTimer", "activity": HOLE}),
        ("POST", "processes/order/versions/1/retire", {"reason": HOLE}),
    ]
    views = ["processes", "queues", "queues/q/messages", "subscriptions", "jobs", "unmatched", "connectivity"]
    views += [instance, f"{instance}/history", "processes/order/retirements", "processes/order/messages"]

    wrong = [line for request in requests for line in complaint(ask(node, text, *request), request, text)]

    assert not wrong, "\n".join(wrong)
    for job in api.items("jobs"):
        eventually(lambda job=job: api.get(f"jobs/{job['id']}")["status"] == "completed")
    for view in views:
        api.get(view)


@each_text
def test_what_a_message_is_accepted_with_comes_out_unchanged(node, api, text):
    api.put("queues/q", {"order": "grouped"})
    doors = [("q/messages", HOLE, {"content-type": "text/plain"}, lambda message: message["body"])]
    for field in ("correlationId", "type", "group"):
        doors.append((f"q/messages?{field}={HOLE}", "1", {}, lambda message, field=field: message[field]))
    for properties in ({"p": HOLE}, {HOLE: "p"}):
        batch = {"messages": [{"properties": properties}]}
        doors.append(("q/batch", batch, {}, lambda message: max(*message["properties"].popitem(), key=len)))
    doors.append(("q/batch", {"messages": [{"group": HOLE}]}, {}, lambda message: message["group"]))

    for path, body, headers, read in doors:
        answer = ask(node, text, "POST", f"queues/{path}", body, headers)
        assert not complaint(answer, path, text)
        assert answer.status == 202 or text != TEXTS["emoji"]
        taken = api.receive("q", ack="auto")
        assert [read(message).encode() for message in taken] == ([text] if answer.status == 202 else []), path


@each_text
def test_a_correlation_key_finds_its_instance_or_is_refused(node, api, text):
    api.deploy(EXAMPLES / "order.xml")

    paid, placed = [
        ask(node, text, "POST", f"processes/order/operations/{name}", {"orderId": HOLE}) for name in ("pay", "place")
    ]

    if text in (TEXTS["NUL"], TEXTS["emoji"]) and placed.status == 202:
        api.wait_for_status(placed.json()["instanceId"])
        assert [found["id"] for found in api.instances(key=text.decode())] == [placed.json()["instanceId"]]
    else:
        assert text != TEXTS["emoji"]
        assert paid.status == placed.status in (400, 422)
        assert not complaint(placed, "place", text)
        assert api.instances() == api.items("unmatched") == []


@pytest.mark.parametrize("name", ["NUL", "emoji", "100 KB"])
def test_a_process_that_uses_the_text_as_a_name_completes_or_says_why_not(api, name):
    uses = [
        "<log>$in</log>",
        '<throw faultName="no" message="{$in}"/>',
        '<throw faultName="{$in}"/>',
        '<send queue="{$in}"/>',
        '<send topic="{$in}"/>',
        '<send queue="q" group="{$in}" correlationId="{$in}" type="{$in}"/>',
        '<send queue="q"><correlation set="s" key=".body" initiate="yes"/><body>$in</body></send>',
        '<invoke process="{$in}" operation="{$in}" timeout="1ms"/>',
        """<pick><onMessage queue="in" selector="a = {$in}"><empty/></onMessage>
           <onAlarm for="1ms"><empty/></onAlarm></pick>""",
        "<log>$in | error</log>",
    ]
    start = '<receive operation="go" variable="in" createInstance="yes"/>'
    api.deploy_files({f"{number}.xml": process(f"p{number}", start + use) for number, use in enumerate(uses)})

    for number, use in enumerate(uses):
        started = api.call(f"p{number}", "go", json.dumps(TEXTS[name].decode()), headers=JSON)["instanceId"]
        ended = eventually(lambda started=started: api.instance(started), lambda found: found["status"] != "running")
        assert (ended["fault"] or {}).get("name") != "internalError", use
        assert api.history(started)
    api.get("incidents")


@each_text
def test_soap(node, api, text):
    api.deploy_files(FILES)

    answer = ask(node, text, "POST", "/soap/Desk/guest", envelope(HOLE), XML)

    if text in (TEXTS["NUL"], TEXTS["invalid UTF-8"]):
        assert (b"soap:Client" in answer.body, b"expected XML" in answer.body, api.instances()) == (True, True, [])
    else:
        assert b">Hello " + text + b"<" in answer.body
    assert ask(node, text, "POST", "/soap/Desk/guest", envelope("a"), XML | {"soapaction": HOLE}).status in (200, 400)
    unknown = ask(node, text, "POST", "/soap/Desk/guest", envelope("a").replace("urn:desk", HOLE), XML)
    assert (b"soap:Client" in unknown.body, len(unknown.body) < 3000) == (True, True)


@each_text
def test_stomp(node, api, clients, text):
    to_queue, subscription = "SEND\ndestination:/queue/q", "SUBSCRIBE\nid:1\ndestination:/topic/t"
    frames = [f"{to_queue}\n{header}:{HOLE}" for header in ("correlation-id", "type", "JMSXGroupID", "p", "reply-to")]
    frames += [f"{to_queue}\n{HOLE}:1", f"{to_queue}\ncontent-type:{HOLE}", f"{to_queue}\npriority:{HOLE}"]
    frames += [f"SEND\ndestination:/{kind}/{HOLE}" for kind in ("queue", "topic", "temp-queue")]
    frames += [f"SUBSCRIBE\nid:1\ndestination:/{kind}/{HOLE}" for kind in ("queue", "topic", "temp-queue")]
    frames += [f"{subscription}\nselector:a = '{HOLE}'", f"{subscription}\nactivemq.subscriptionName:{HOLE}"]
    frames += [
        f"SUBSCRIBE\nid:{HOLE}\ndestination:/queue/other",
        f"BEGIN\ntransaction:{HOLE}",
        f"UNSUBSCRIBE\nid:{HOLE}",
    ]
    frames += [f"CONNECT\nclient-id:{HOLE}", f"CONNECT\nlogin:{HOLE}"]

    for number, frame in enumerate(frames):
        client = clients.wire(node.stomp, {"client-id": f"c{number}"}, connects=not frame.startswith("CONNECT"))
        with contextlib.suppress(ConnectionError):
            client.socket.sendall(f"{frame}\nreceipt:1\n\n\0".encode().replace(HOLE.encode(), text))
        answer = client.read()
        while answer.command == "MESSAGE":
            answer = client.read()
        if answer.command == "ERROR":
            assert "expected" in answer["message"], frame
            assert len(answer["message"]) + len(answer.body) < 3000, frame
            assert text != TEXTS["emoji"] or frame.startswith("UNSUB") or "priority" in frame, answer
    api.get("connectivity")
    api.get("topics/t/consumers")

    client = clients.wire(node.stomp)
    client.send("/queue/bodies", text, {"content-length": len(text)})
    client.subscribe("/queue/bodies")
    assert client.next().body == text
