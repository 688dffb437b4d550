"""What has outlived its use is deleted, and nothing else is."""

import pytest

from harness import EXAMPLES, ApiError, eventually, run_baton
from harness.scenario import process, send_all, wait_for_counts

OF_INSTANCES = ["instances", "history", "large_values", "key_values", "chunks", "key_owners", "long_histories"]
LOOP = process(
    "loop",
    """<receive operation="start" variable="first" createInstance="yes">
      <correlation set="s" key="1" initiate="yes"/></receive>
    <forEach in="[range(249)]" variable="n">
      <assign variable="last">if $n % 50 == 0 then "\\($n)" * 3000 else $n end</assign><wait for="1ms"/>
    </forEach>
    <receive operation="finish"><correlation set="s" key="1"/></receive>
    <send queue="done"><body>$first</body></send>""",
)


def rows(database, *tables):
    return {table: database.query(f"select count(*) from baton.{table}")[0][0] for table in tables}


def order(api, key, paid):
    placed = api.call("order", "place", {"orderId": key, "note": "x" * 5000})["instanceId"]
    if paid:
        api.call("order", "pay", {"orderId": key})
    return placed


def test_the_policy_is_shared_by_the_nodes_and_shown_whole(start_node):
    one, other = start_node("--deploy", EXAMPLES / "order.xml").api, start_node().api
    assert one.get("retention") == {"endedInstances": "30d", "historySteps": 100_000, "processes": {}}

    exceptions = {"order": {"endedInstances": "forever"}}
    one.put("retention", {"endedInstances": "30d", "historySteps": 500, "processes": exceptions})

    own = {"endedInstances": "forever", "historySteps": 500}
    assert other.get("retention") == {"endedInstances": "30d", "historySteps": 500, "processes": {"order": own}}


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ({"endedInstances": "for ever"}, '"forever" is allowed'),
        ({"endedInstances": "6m"}, "P6M for months or PT6M for minutes"),
        ({"endedInstances": "7d", "processes": {"order": {"endedInstances": " 18m"}}}, "P18M for months"),
        ({"endedInstances": "-PT1S"}, "not negative"),
        ({"endedInstances": "7d", "historySteps": 0}, "historySteps"),
        ({"endedInstances": "7d", "processes": {"ordre": {}}}, 'did you mean "order"'),
    ],
)
def test_a_mistaken_policy_is_refused(api, policy, words):
    api.deploy(EXAMPLES / "order.xml")
    with pytest.raises(ApiError) as refused:
        api.put("retention", policy)
    assert words in refused.value.problem["detail"]
    assert api.get("retention")["endedInstances"] == "30d"


def test_an_empty_body_or_a_null_does_not_shorten_the_policy(api):
    api.deploy(EXAMPLES / "order.xml")
    policy = api.put("retention", {"endedInstances": "forever"})
    own = {"endedInstances": "7d", "processes": {"order": {"endedInstances": None}}}

    for body in (None, {}, {"historySteps": 500}, {"endedInstances": None}, own):
        refused = api.request("PUT", "retention", body)
        assert (refused.status_code, "endedInstances" in refused.text) == (400, True), body

    assert api.get("retention") == policy


@pytest.mark.parametrize("period", ["PT6M", "1h30m", "P6M"])
def test_a_policy_can_be_put_back_as_it_is_shown(api, period):
    shown = api.put("retention", {"endedInstances": period})

    assert api.put("retention", shown) == shown


def test_months_are_shown_as_they_are_written(api):
    assert api.put("retention", {"endedInstances": "P6M"})["endedInstances"] == "P6M"


def test_a_journal_and_kept_results_refuse_6m_too(api):
    refused = api.request("PUT", "queues/orders", {"journal": "6m"})
    assert (refused.status_code, "P6M for months" in refused.text) == (400, True)
    api.put("queues/orders", {"journal": "PT6M"})
    assert api.queue("orders")["policy"]["journal"] == "PT6M"

    assert "P6M for months" in run_baton("serve", "--keep-results", "6m").stderr


def test_a_change_that_would_delete_now_says_how_much_and_needs_confirming(api, database):
    api.deploy(EXAMPLES / "order.xml")
    api.deploy(process("steps", '<receive operation="go" createInstance="yes"/>' + '<wait for="1h"/>' * 3))
    kept = api.put("retention", {"endedInstances": "1d", "processes": {"order": {"endedInstances": "forever"}}})
    *old, _ = (order(api, key, paid=True) for key in "abc")
    database.query("update baton.instances set updated_at = now() - '8 days'::interval where id = any(%s::uuid[])", old)
    live = api.call("steps", "go")["instanceId"]
    for reason in ("second step", "third step"):
        api.act(live, "fire-timer", {"reason": reason})
    shorter = {"endedInstances": "7d", "historySteps": 2}

    for query in ({}, {"confirm": "false"}):
        refused = api.request("PUT", "retention", shorter, **query)
        assert (refused.status_code, refused.json()["wouldDelete"]) == (409, {"endedInstances": 2, "historySteps": 1})

    assert api.get("retention") == kept
    assert api.put("retention", {"endedInstances": "9d"})["endedInstances"] == "9d"
    api.put("retention?confirm=true", shorter)
    wait_for_counts(api, "order", completed=1)


def test_a_change_is_logged_with_its_author(guarded):
    guarded.holder("ann", "admin").put("retention", {"endedInstances": "7d"})

    guarded.node.wait_for_log(r"Changed the retention policy.*ann.*7d")


def test_an_ended_instance_goes_with_all_its_rows_and_a_live_one_stays(api, database):
    api.deploy(EXAMPLES / "order.xml")
    waiting = order(api, "live", paid=False)
    before = rows(database, *OF_INSTANCES)
    ended = order(api, "ended", paid=True)

    api.put("retention?confirm=true", {"endedInstances": "0s"})

    wait_for_counts(api, "order", running=1)
    assert rows(database, *OF_INSTANCES) == before
    assert "retention" in api.request("GET", f"instances/{ended}").json()["detail"]
    assert api.instances(key="ended") == []
    assert api.call("order", "pay", {"orderId": "live"})["instanceId"] == waiting


def test_the_time_counts_from_the_end_and_a_process_may_have_its_own(api, database):
    for name in ("order", "quote"):
        api.deploy(EXAMPLES / f"{name}.xml")
    api.put("retention", {"endedInstances": "7d", "processes": {"quote": {"endedInstances": "forever"}}})
    recent = order(api, "recent", paid=False)
    database.query("update baton.instances set started_at = now() - '1 year'::interval")
    api.call("order", "pay", {"orderId": "recent"})
    order(api, "old", paid=True)
    api.call("quote", "quote", {"items": [{"price": 1, "quantity": 1}]})

    database.query("update baton.instances set updated_at = now() - '8 days'::interval where id <> %s", recent)

    wait_for_counts(api, "order", completed=1)
    assert [one["id"] for one in api.instances(process="order")] == [recent]
    assert len(api.instances(process="quote")) == 1


def test_two_nodes_clear_a_backlog_and_the_counts_stay_exact(start_node, database):
    api, _ = start_node().api, start_node()
    api.deploy(process("short", '<receive queue="work" createInstance="yes"/>'))
    send_all(api, "work", list(range(2500)))
    wait_for_counts(api, "short", completed=2500)

    api.put("retention?confirm=true", {"endedInstances": "0s"})

    eventually(lambda: rows(database, *OF_INSTANCES), lambda found: not any(found.values()))
    assert database.query("select sum(abs(n)) from (select sum(amount) n from baton.counters "
                          "where kind = 'process' group by name, counter, spot) sums") == [(0,)]  # fmt: skip


def test_a_long_history_loses_its_oldest_steps_and_its_instance_goes_on(api, database):
    api.deploy(LOOP)
    api.put("retention", {"endedInstances": "30d", "historySteps": 20})
    first = "f" * 4000
    instance = api.call("loop", "start", first)["instanceId"]
    eventually(lambda: api.instance(instance)["waitingFor"], lambda waits: "finish" in str(waits), timeout=90)
    eventually(lambda: rows(database, "long_histories")["long_histories"] == 0)

    steps = sorted({event["step"] for event in api.history(instance)})

    assert steps[0] > 180
    assert steps == list(range(steps[0], 251))
    assert len(steps) >= 20
    assert [one["id"] for one in api.items("instances", like=instance[-8:])] == [instance]
    # The first message, and at most the value of round 200.
    assert rows(database, "large_values")["large_values"] in (1, 2)
    api.call("loop", "finish")
    assert api.take("done")[0]["body"] == first


def test_idempotency_keys_replies_and_the_journal_expire(start_node, database):
    api = start_node("--keep-results", "3s", "--deploy", EXAMPLES / "quote.xml").api
    api.put("queues/kept", {"journal": "3s"})
    tables = ("idempotency", "replies", "journal")
    api.call("quote", "quote", {"items": [{"price": 1, "quantity": 1}]}, headers={"idempotency-key": "a"})
    first = api.send("kept", 1, headers={"idempotency-key": "b"})
    api.take("kept")

    eventually(lambda: rows(database, *tables), lambda found: not any(found.values()))

    assert api.send("kept", 1, headers={"idempotency-key": "b"}) != first
