"""The five basic processes in process-defs/, run as they are."""

from harness import EXAMPLES
from harness.scenario import take_bodies, wait_for_counts


def test_a_quote_is_answered_in_the_response(api):
    api.deploy(EXAMPLES / "quote.xml")
    response = api.try_call("quote", "quote", {"customer": "Ada", "items": [{"price": 20, "quantity": 3}]})
    assert (response.status_code, response.json()) == (200, {"customer": "Ada", "total": 65})
    assert api.instance(response.headers["Baton-Instance-Id"])["status"] == "completed"


def test_an_order_waits_for_its_own_payment(api):
    api.deploy(EXAMPLES / "order.xml")
    placed, other = (api.call("order", "place", {"orderId": number}) for number in (41, 42))
    paid = api.call("order", "pay", {"orderId": "41"})
    assert (placed["outcome"], paid["outcome"], paid["instanceId"]) == ("started", "delivered", placed["instanceId"])
    assert api.wait_for_status(placed["instanceId"])["variables"]["outcome"] == "paid"
    assert api.instance(other["instanceId"])["status"] == "running"
    assert [found["id"] for found in api.instances(key="41")] == [placed["instanceId"]]


def test_a_question_comes_back_answered(start_node):
    api = start_node("--deploy", EXAMPLES / "ask.xml", "--deploy", EXAMPLES / "replier.xml").api
    api.send("questions", {"text": "anyone there?", "patience": 600}, correlationId="q1")
    [result] = api.take("results")
    assert (result["correlationId"], result["body"]) == ("q1", {"answer": "ANYONE THERE?"})
    assert result["properties"] == {"outcome": "answered"}
    wait_for_counts(api, "ask", completed=1)
    wait_for_counts(api, "replier", completed=1)


def test_a_question_times_out_without_a_replier(api):
    api.deploy(EXAMPLES / "ask.xml")
    api.send("questions", {"text": "anyone there?", "patience": 0.2}, correlationId="q1")
    [result] = api.take("results")
    assert (result["correlationId"], result["body"]) == ("q1", {"answer": None})
    assert result["properties"] == {"outcome": "timeout"}
    assert take_bodies(api, "replier.in") == ["anyone there?"]


def test_interleaved_parts_are_collected_by_batch(api):
    api.deploy(EXAMPLES / "collect.xml")
    for n in (3, 1, 2):
        for batch in "ab":
            api.send("parts", {"batch": batch, "n": n, "of": 3})
    assert take_bodies(api, "batches", 2) == [{"batch": batch, "numbers": [3, 1, 2]} for batch in "ab"]
