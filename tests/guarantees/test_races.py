"""A race has one winner, and a key has one live instance."""

import pytest

from harness import EXAMPLES, eventually
from harness.scenario import (
    clock,
    dead_letter,
    process,
    send_all,
    take_bodies,
    together,
    wait_for_counts,
    wait_until,
)


def race(source, alarm, first=""):
    return process(
        "race",
        f"""<receive queue="entries" variable="entry" createInstance="yes">
              <correlation set="id" key=".body.id" initiate="yes"/>
            </receive>
            {first}
            <pick>
              <onMessage {source} hold="0s">
                <correlation set="id" key=".body"/>
                <send queue="winners"><body>[$entry.id, "message"]</body></send>
              </onMessage>
              <onAlarm {alarm}><send queue="winners"><body>[$entry.id, "alarm"]</body></send></onAlarm>
            </pick>""",
    )


def test_a_queue_message_and_an_alarm_due_together_have_one_winner_and_the_loser_is_kept(start_node):
    api, _ = start_node().api, start_node()
    finish = '<send queue="finish" delay="200ms"><body>$entry.id</body></send>'
    api.deploy(race('queue="finish"', 'for="{$entry.patience}ms"', finish))
    # The first alarm is sure to win and the second to lose. The rest are due with their message, or just after.
    patience = [0, 3_600_000] + [200 + n % 2 * (n // 2) for n in range(398)]
    send_all(api, "entries", [{"id": n, "patience": ms} for n, ms in enumerate(patience)])
    winners = sorted(take_bodies(api, "winners", 400))
    assert [n for n, _ in winners] == list(range(400))
    assert winners[:2] == [[0, "alarm"], [1, "message"]]
    lost = [n for n, winner in winners if winner == "alarm"]
    assert sorted(take_bodies(api, "DLQ.finish", len(lost))) == lost


def test_a_request_that_races_an_alarm_is_accepted_only_if_it_wins(start_node):
    apis = [start_node().api, start_node().api]
    go = '<receive operation="go"><correlation set="id" key=".body"/></receive>'
    apis[0].deploy(race('operation="finish"', 'for="{$entry.id % 50}ms"', go))
    send_all(apis[0], "entries", [{"id": n} for n in range(200)])
    wait_for_counts(apis[0], "race", running=200)

    def run(n):
        apis[n % 2].call("race", "go", n)
        return [n, {202: "message", 404: "alarm"}[apis[n // 2 % 2].try_call("race", "finish", n).status_code]]

    told = together(run, range(200), threads=4)
    assert sorted(take_bodies(apis[0], "winners", 200)) == told


def test_when_both_are_overdue_the_race_goes_to_whichever_came_first(api, database):
    api.deploy(race('operation="finish"', 'until="{$entry.due}"'))

    def suspended(name, due):
        api.send("entries", {"id": name, "due": due})
        [instance] = eventually(lambda: api.instances(key=name))
        api.request("POST", f"instances/{instance['id']}/suspend")
        return instance["id"]

    # The early message must be in before the alarm is due. A machine that is too slow for that gets more time.
    for margin in (1, 2, 4, 8, 16, 32):
        due, early, late = clock(database) + margin, f"early {margin}", f"late {margin}"
        instances = [suspended(name, due) for name in (early, late)]
        api.try_call("race", "finish", early)
        if clock(database) < due - 0.01:
            break
    wait_until(database, due + 0.01)
    api.call("race", "finish", late)
    for instance in instances:
        api.act(instance, "resume")
    winners = [message["body"] for message in api.browse("winners") if message["body"][0] in (early, late)]
    assert winners == [[early, "message"], [late, "alarm"]]
    assert dead_letter(api, "race")[0] == late


@pytest.mark.parametrize("source", ["queue", "operation"])
def test_fifty_first_parts_at_once_make_one_instance(start_node, source):
    apis = [start_node().api, start_node().api]
    apis[0].deploy((EXAMPLES / "collect.xml").read_text().replace('queue="parts"', f'{source}="parts"'))
    path = "queues/parts/messages" if source == "queue" else "processes/collect/operations/parts"
    together(lambda n: apis[n % 2].post(path, {"batch": "a", "n": n, "of": 50}), range(50))
    [batch] = take_bodies(apis[0], "batches")
    assert sorted(batch["numbers"]) == list(range(50))
    assert len(apis[0].instances()) == 1


def test_of_simultaneous_starts_with_one_key_the_others_are_duplicates(start_node):
    apis = [start_node().api, start_node().api]
    apis[0].deploy(EXAMPLES / "order.xml")
    responses = together(lambda n: apis[n % 2].try_call("order", "place", {"orderId": 1}), range(20))
    started, *duplicates = sorted(responses, key=lambda response: response.status_code)
    assert [response.status_code for response in duplicates] == [409] * 19
    assert started.json()["instanceId"] in duplicates[0].json()["detail"]
    apis[1].call("order", "pay", {"orderId": 1})
    assert apis[0].call("order", "place", {"orderId": 1})["outcome"] == "started"


def test_a_duplicate_from_a_queue_is_a_dead_letter(api):
    api.deploy(EXAMPLES / "ask.xml")
    for text in ("first", "second"):
        api.send("questions", {"text": text, "patience": 600}, correlationId="q")
    body, why = dead_letter(api, "questions")
    assert body["text"] == "second"
    assert "duplicate" in why
    assert len(api.instances()) == 1


def test_taking_a_key_that_another_instance_has_is_an_incident_until_that_one_ends(api):
    booking = """
        <receive operation="book" variable="seat" createInstance="yes"/>
        <send queue="booked"><body>$seat</body><correlation set="seat" key=".body" initiate="yes"/></send>
        <receive operation="leave"><correlation set="seat" key=".body"/></receive>"""
    api.deploy(process("booking", booking))
    first, second = (api.call("booking", "book", "12A")["instanceId"] for _ in range(2))
    assert api.instance(second)["status"] == "incident"
    assert take_bodies(api, "booked") == ["12A"]
    assert api.call("booking", "leave", "12A")["instanceId"] == first
    api.act(second, "retry")
    assert api.call("booking", "leave", "12A")["instanceId"] == second


def test_an_instance_may_have_more_keys_than_a_turn_may_lock(api):
    survey = """
        <receive operation="start" createInstance="yes"/>
        <forEach in="[range(600)]" variable="n" parallel="yes" collect="$answer" into="answers">
          <scope>
            <correlationSet name="question"/>
            <send queue="asked"><body>$n</body><correlation set="question" key=".body" initiate="yes"/></send>
            <receive queue="answers" variable="answer"><correlation set="question" key=".body"/></receive>
          </scope>
        </forEach>"""
    api.deploy(process("survey", survey))
    send_all(api, "answers", list(range(0, 600, 2)))
    abandoned = api.call("survey", "start")["instanceId"]
    eventually(lambda: api.instance(abandoned)["waitingFor"], lambda waits: len(waits) == 300, timeout=90)
    api.act(abandoned, "terminate")
    instance = api.call("survey", "start")["instanceId"]
    send_all(api, "answers", list(reversed(range(600))))
    assert api.wait_for_status(instance, timeout=90)["variables"]["answers"] == list(range(600))
