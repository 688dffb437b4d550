"""Deploying, calling operations and repairing instances, over HTTP."""

import io
import zipfile

import httpx

from harness import EXAMPLES, eventually

ORDER = (EXAMPLES / "order.xml").read_text()
QUOTE = (EXAMPLES / "quote.xml").read_text()
FORM = {"content-type": "application/x-www-form-urlencoded"}


def process(name, body):
    return f'<process name="{name}" xmlns="urn:baton:process">{body}</process>'


def answering(name, reply, receive=""):
    start = f'<receive operation="go" variable="b" headers="h" createInstance="yes" {receive}/>'
    return process(name, start + reply)


def test_a_deployment_is_told_by_its_content_whatever_its_type(api):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("top/order.xml", ORDER)
    form = httpx.Request("POST", "http://localhost/", files={"a": ("order.xml", ORDER)}).read()

    first = api.request("POST", "deployments", ORDER, headers=FORM)
    assert (first.status_code, first.json()) == (201, {"processes": [{"name": "order", "version": 1}], "warnings": []})
    for body in (ORDER.encode(), packed.getvalue(), form):
        for content_type in (FORM["content-type"], "application/json", "application/zip"):
            again = api.request("POST", "deployments", body, headers={"content-type": content_type})
            assert (again.status_code, again.json()) == (200, first.json())

    both = api.deploy_files({"all.zip": packed.getvalue(), "quote.xml": QUOTE})
    assert [one["name"] for one in both["processes"]] == ["order", "quote"]
    assert api.deploy(ORDER.replace("PT1H", "PT2H"))["processes"] == [{"name": "order", "version": 2}]
    assert [(one["name"], one["version"]) for one in api.items("processes", limit=1)] == [("order", 2), ("quote", 1)]


def test_a_bad_deployment_lists_every_error_and_deploys_nothing(node):
    broken = answering("broken", '\n<asign variable="x">1</asign>\n  <wait for="soon"/>')
    files = [("file", ("order.xml", ORDER)), ("file", ("broken.xml", broken))]
    response = httpx.post(f"{node.url}/api/v1/deployments", files=files, trust_env=False)

    assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
    found = response.json()["diagnostics"]
    assert [(one["file"], one["line"], one["severity"]) for one in found] == [
        ("broken.xml", n, "error") for n in (2, 3)
    ]
    assert found[0]["column"] == 1
    assert "assign" in found[0]["message"]
    assert "broken.xml:2:1" in response.json()["detail"]
    assert node.api.items("processes") == []


def test_a_one_way_operation_says_what_became_of_the_message(api):
    api.deploy(ORDER)
    early = api.try_call("order", "pay", {"orderId": "late"})
    assert early.status_code == 202
    assert (early.json()["outcome"], early.json()["instanceId"]) == ("held", None)
    [held] = api.items("processes/order/messages")
    assert (held["id"], held["state"], held["body"]) == (early.json()["messageId"], "held", {"orderId": "late"})
    assert held["correlations"] == [{"set": "order", "key": ["late"]}]

    placed = api.call("order", "place", '{"orderId": 7}', headers=FORM | {"Idempotency-Key": "once"})
    assert placed["outcome"] == "started"
    assert api.call("order", "place", {"orderId": 7}, headers={"Idempotency-Key": "once"}) == placed
    assert api.try_call("order", "place", {"orderId": 7}).status_code == 409
    assert [wait["type"] for wait in api.instance(placed["instanceId"])["waitingFor"]] == ["message", "timer"]

    paid = api.call("order", "pay", {"orderId": "7"})
    assert (paid["outcome"], paid["instanceId"]) == ("delivered", placed["instanceId"])
    assert api.instance(placed["instanceId"])["variables"]["outcome"] == "paid"
    history = api.history(placed["instanceId"])
    assert [event["source"] for event in history if event["type"] == "received"] == [
        {"operation": "place"},
        {"operation": "pay"},
    ]
    assert api.items(f"instances/{placed['instanceId']}/history", limit=2) == history


def test_instances_are_found_newest_first_by_process_status_and_key(api):
    api.deploy(ORDER)
    keys = ["a/b c", "100%_'", "é&="]
    ids = [api.call("order", "place", {"orderId": key})["instanceId"] for key in keys]
    api.call("order", "pay", {"orderId": keys[0]})

    def found(**filters):
        return [instance["id"] for instance in api.instances(**filters)]

    assert found(limit=1) == found(process="", status="", key="") == ids[::-1]
    assert found(process="order", status="completed") == ids[:1]
    assert [found(key=key) for key in keys] == [[one] for one in ids]
    assert found(key="nul\0") == []
    expected = {"running": 2, "incident": 0, "suspended": 0, "completed": 1, "faulted": 0, "terminated": 0}
    eventually(lambda: api.process("order")["counts"] == expected)


def test_a_reply_keeps_its_bytes_and_cannot_reframe_the_response(api):
    headers = {
        "X-Echo": "$h.properties.text",
        "Upgrade": '"h2c"',
        "Connection": '"close"',
        "Baton-Instance-Id": '"mine"',
    }
    written = "".join(f'<header name="{name}">{value}</header>' for name, value in headers.items())
    api.deploy(answering("echo", f'<reply operation="go" status="201">{written}<body>$b</body></reply>'))
    body = bytes(range(256))

    reply = api.try_call("echo", "go", body, headers={"content-type": "image/png"}, **{"property.text": "é x"})

    assert (reply.status_code, reply.content, reply.headers["content-type"]) == (201, body, "image/png")
    assert reply.headers["x-echo"] == "%C3%A9 x"
    assert not {"upgrade", "connection"} & set(reply.headers)
    assert api.instance(reply.headers["baton-instance-id"])["variables"]["b"]["contentType"] == "image/png"


def test_a_status_that_allows_no_body_announces_none(api):
    api.deploy(answering("quiet", '<reply operation="go" status="{$b}"><body>"ignored"</body></reply>'))
    for status in (204, 205, 304):
        reply = api.try_call("quiet", "go", status)
        assert (reply.status_code, reply.headers.get("content-length", "0")) == (status, "0")


def test_a_process_sees_the_fields_and_headers_but_no_credentials(api):
    api.deploy(answering("mirror", '<reply operation="go"><body>$h</body></reply>'))
    sent = {"X-Tenant": "acme", "Authorization": "Bearer x", "Proxy-Authorization": "Basic x", "Cookie": "a=b"}

    seen = api.call("mirror", "go", {}, headers=sent, correlationId="c", type="t", **{"property.n": "1"})

    assert (seen["correlationId"], seen["type"], seen["properties"]) == ("c", "t", {"n": "1"})
    assert seen["http"]["x-tenant"] == "acme"
    assert not {"authorization", "proxy-authorization", "cookie"} & set(seen["http"])


def test_a_get_operation_takes_the_query_as_its_body(api):
    api.deploy(answering("find", '<reply operation="go"><body>$b</body></reply>', 'method="GET"'))
    api.deploy(QUOTE)

    assert api.get("processes/find/operations/go", type="a b", n=[1, 2], wait="9s") == {"type": "a b", "n": ["1", "2"]}
    refused = api.request("GET", "processes/quote/operations/quote")
    assert (refused.status_code, refused.headers["allow"]) == (405, "POST")


def test_a_fault_is_its_body_and_a_failure_is_a_problem_with_the_instance(api):
    api.deploy(answering("sold", '<reply operation="go" faultName="soldOut"><body>{left: 0}</body></reply>'))
    api.deploy(answering("crash", '<throw faultName="broken"/><reply operation="go"/>'))

    fault = api.try_call("sold", "go")
    assert (fault.status_code, fault.json(), fault.headers["baton-fault"]) == (422, {"left": 0}, "soldOut")
    failure = api.try_call("crash", "go")
    assert (failure.status_code, failure.headers["content-type"]) == (500, "application/problem+json")
    instance = api.instance(failure.json()["instanceId"])
    assert (instance["status"], instance["fault"]["name"], failure.json()["fault"]) == ("faulted", "broken", "broken")


def test_a_reply_that_is_late_is_at_the_location(api):
    correlation = '<correlation set="k" key=".body" initiate="{}"/>'
    steps = f"""<receive operation="ask" createInstance="yes">{correlation.format("yes")}</receive>
        <receive operation="release">{correlation.format("no")}</receive>
        <reply operation="ask"><body>"at last"</body></reply>"""
    api.deploy(process("slow", steps))

    pending = api.try_call("slow", "ask", 1, wait="10ms")
    assert pending.status_code == 202
    assert api.request("GET", pending.headers["location"]).status_code == 202
    api.call("slow", "release", 1)
    reply = api.request("GET", pending.headers["location"], wait="20s")
    assert (reply.status_code, reply.text) == (200, "at last")
    assert reply.headers["baton-instance-id"] == pending.json()["instanceId"]


def test_commands_answer_with_the_instance(api):
    api.deploy(answering("divide", '<assign variable="x">10 / $b</assign><wait for="1h"/>'))
    instance = api.call("divide", "go", "none")["instanceId"]
    assert api.instance(instance)["fault"]["name"] == "expressionFailed"

    assert api.request("PATCH", f"instances/{instance}/variables", {"b": 2, "c": 1}).status_code == 422
    assert api.instance(instance)["variables"]["b"] == "none"
    assert api.patch(f"instances/{instance}/variables", {"b": 5})["variables"]["b"] == 5
    assert api.act(instance, "retry")["variables"]["x"] == 2
    statuses = [api.act(instance, action)["status"] for action in ("suspend", "resume", "terminate")]
    assert statuses == ["suspended", "running", "terminated"]
    assert api.request("POST", f"instances/{instance}/retry").status_code == 409
