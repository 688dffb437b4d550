"""A race goes to whichever came first, wherever the message waits and however late Baton is.

Where a message must come before an alarm, it is sent before the alarm is set, so that no stall can turn them round.
"""

import threading

import pytest

from harness import Reply, eventually
from harness.lanes import late_lane, late_queue
from harness.scenario import (
    clock,
    dead_letter,
    process,
    send_all,
    take_bodies,
    wait_for_counts,
    wait_until,
    wait_until_taken,
)

BY_ID = '<correlation set="id" key=".body.id"/>'
START = '<receive {} variable="o" createInstance="yes"><correlation set="id" key=".body.id" initiate="yes"/></receive>'


def outcome(name):
    return f'<send queue="outcomes"><body>[$o.id, "{name}"]</body></send>'


def pick(source='queue="payments"', alarm='for="50ms"', more=""):
    paid = f"<onMessage {source}>{BY_ID}{outcome('paid')}</onMessage>"
    return f"<pick>{paid}{more}<onAlarm {alarm}>{outcome('expired')}</onAlarm></pick>"


def scope(alarm, body):
    handlers = f"<eventHandlers><onAlarm {alarm}>{outcome('expired')}<exit/></onAlarm></eventHandlers>"
    return f"<scope>{handlers}{body}{outcome('paid')}</scope>"


def order(body, start='operation="place"'):
    return process("order", START.format(start) + body)


def wait_for_a_look_at_its_timer(api, database, instance, after=0.05):
    """Until the timers' lane has dealt with the instance, one way or the other, after its alarm was due."""
    due = clock(database) + after
    looked = "select status <> 'running' or updated_at > to_timestamp(%s) from baton.instances where id = %s"
    eventually(lambda: database.query(looked, due, instance)[0][0])


def test_no_paid_order_expires_when_a_node_restarts_into_a_backlog(node, database):
    api, ids = node.api, [{"id": n} for n in range(3000)]
    api.deploy(order(pick(), start='queue="orders"'))
    with late_queue(database, "payments"), late_lane(database, "timers"):
        send_all(api, "payments", ids[::-1])
        send_all(api, "orders", [*ids, {"id": 3000}])
        wait_for_counts(api, "order", running=3001)
        wait_until(database, clock(database) + 0.1)
        node.kill()
    node.start()
    assert sorted(take_bodies(api, "outcomes", 3001)) == [*([n, "paid"] for n in range(3000)), [3000, "expired"]]


@pytest.mark.parametrize("source", ['operation="pay"', 'queue="payments"'])
@pytest.mark.parametrize("shape", ["scope", "pick", "loop"])
def test_an_instance_is_offered_its_messages_between_its_timers(api, database, source, shape):
    wait, receive = '<wait for="50ms"/>', f"<receive {source}>{BY_ID}</receive>"
    rounds = f'<forEach in="[false, true]" variable="last"><if><condition>$last</condition>{receive}<else>{wait}</else></if></forEach>'  # noqa: E501
    bodies = {
        "scope": scope('for="100ms"', wait + receive),
        "pick": wait + pick(source, 'for="0s"'),
        "loop": scope('for="100ms"', rounds),
    }
    api.deploy(order(bodies[shape]))
    with late_queue(database, "payments"):
        with late_lane(database, "timers"):
            api.call("order", "pay", {"id": 1}) if "operation" in source else api.send("payments", {"id": 1})
            instance = api.call("order", "place", {"id": 1})["instanceId"]
            wait_until(database, clock(database) + 0.1)
        wait_for_a_look_at_its_timer(api, database, instance, after=0)
    assert take_bodies(api, "outcomes") == [[1, "paid"]]


@pytest.mark.parametrize("shape", ["scope", "pick"])
def test_a_deadline_that_passed_before_its_instance_began_divides_timely_messages_from_late_ones(api, database, shape):
    alarm, source = 'until="{$o.due}"', 'operation="pay"'
    api.deploy(order(pick(source, alarm) if shape == "pick" else scope(alarm, f"<receive {source}>{BY_ID}</receive>")))
    api.call("order", "pay", {"id": 1})
    due = clock(database) + 0.01
    wait_until(database, due + 0.01)
    api.call("order", "pay", {"id": 2})
    for n in (1, 2):
        api.wait_for_status(api.call("order", "place", {"id": n, "due": due})["instanceId"], ended(shape, n))
    assert take_bodies(api, "outcomes", 2) == [[1, "paid"], [2, "expired"]]


def ended(shape, n):
    return "terminated" if (shape, n) == ("scope", 2) else "completed"


def test_a_newer_request_fires_no_alarm_that_a_queued_message_has_beaten(api, database):
    api.deploy(order(pick(more=f'<onMessage operation="cancel">{BY_ID}{outcome("cancelled")}</onMessage>')))
    with late_queue(database, "payments"), late_lane(database, "timers"):
        api.send("payments", {"id": 1})
        api.call("order", "place", {"id": 1})
        wait_until(database, clock(database) + 0.1)
        assert api.call("order", "cancel", {"id": 1})["outcome"] == "delivered"
    assert take_bodies(api, "outcomes") == [[1, "paid"]]
    assert "late" in dead_letter(api, "order")[1]


def test_a_request_that_may_not_be_held_is_not_accepted_while_its_race_is_undecided(api, database):
    api.deploy(order(pick(more=f'<onMessage operation="cancel" hold="0s">{BY_ID}{outcome("cancelled")}</onMessage>')))
    with late_queue(database, "payments"), late_lane(database, "timers"):
        api.send("payments", {"id": 1})
        for n in (1, 2):
            api.call("order", "place", {"id": n})
        wait_until(database, clock(database) + 0.1)
        assert api.try_call("order", "cancel", {"id": 1}).status_code == 503
        assert eventually(lambda: api.try_call("order", "cancel", {"id": 2}).status_code, lambda s: s != 503) == 404
    assert take_bodies(api, "outcomes", 2) == [[2, "expired"], [1, "paid"]]


def test_of_two_messages_for_a_pick_the_older_wins_though_its_queue_is_slower(api, database):
    cancel = f'<onMessage operation="cancel">{BY_ID}{outcome("cancelled")}</onMessage>'
    api.deploy(order(pick(alarm='for="1h"', more=cancel)))
    for n in (1, 2):
        api.call("order", "place", {"id": n})
    with late_queue(database, "payments"):
        api.send("payments", {"id": 1})
        wait_until(database, clock(database) + 0.01)
        for n in (1, 2):
            api.call("order", "cancel", {"id": n})
        assert take_bodies(api, "outcomes") == [[2, "cancelled"]]
    assert take_bodies(api, "outcomes") == [[1, "paid"]]


def test_a_message_from_a_topic_beats_a_later_alarm(api, database):
    api.deploy(order(pick('topic="payments.*"')))
    with late_lane(database, "mail"):
        api.publish("payments.card", {"id": 1})
        wait_for_a_look_at_its_timer(api, database, api.call("order", "place", {"id": 1})["instanceId"])
    assert take_bodies(api, "outcomes") == [[1, "paid"]]


def test_a_delayed_message_counts_from_the_end_of_its_delay(api, database):
    api.deploy(order('<send queue="payments" delay="100ms"><body>$o</body></send>' + pick()))
    with late_lane(database, "timers"):
        api.call("order", "place", {"id": 1})
        assert take_bodies(api, "outcomes") == [[1, "expired"]]


ASKING = """<receive operation="ask" variable="o" createInstance="yes"/>
    <invoke queue="work" timeout="{{$o.timeout}}s">
      <body>1</body><catch faultName="timeout">{}<exit/></catch>
    </invoke>{}""".format(outcome("timeout"), outcome("answered"))


def answer(api):
    reply_to(api, *api.take("work"))


def reply_to(api, request):
    api.post(request["replyTo"].replace("/temp-queue/", "temp-queues/") + "/messages", {})


def wait_for_internal_messages(database):
    eventually(lambda: database.query("select not exists (select from baton.mail)")[0][0])


def test_a_workers_timely_reply_beats_the_timeout_though_the_timers_run_first(api, database):
    api.deploy(process("asking", ASKING))
    # A machine that is too slow to answer in time gets longer.
    for timeout in (1, 2, 4, 8, 16, 32):
        with late_lane(database, "mail"):
            due = clock(database) + timeout
            with late_lane(database, "timers"):
                instance = api.call("asking", "ask", {"id": timeout, "timeout": timeout})["instanceId"]
                answer(api)
            is_timely = clock(database) < due - 0.01
            wait_for_a_look_at_its_timer(api, database, instance, after=timeout)
        [found] = take_bodies(api, "outcomes")
        if is_timely:
            break
    assert found == [timeout, "answered"]


def test_a_workers_late_reply_loses_to_the_timeout_though_the_timers_run_last(api, database):
    api.deploy(process("asking", ASKING))
    with late_lane(database, "timers"):
        api.call("asking", "ask", {"id": 1, "timeout": 0.05})
        wait_until(database, clock(database) + 0.1)
        answer(api)
        assert take_bodies(api, "outcomes") == [[1, "timeout"]]


def test_a_partners_late_answer_loses_to_an_alarm_though_the_timers_run_last(api, database, partner):
    is_late = threading.Event()
    api.deploy(order(scope('for="50ms"', f'<invoke url="{partner.on("/pay", Reply(after=is_late))}"/>')))
    with late_lane(database, "timers"):
        api.call("order", "place", {"id": 1})
        # The answer's time is reckoned from the start of the turn that takes it, which a busy machine can draw out.
        wait_until(database, clock(database) + 1)
        is_late.set()
        assert take_bodies(api, "outcomes") == [[1, "expired"]]


def test_a_late_answer_loses_to_an_alarm_that_fell_due_while_the_instance_was_suspended(api, database):
    api.deploy(order(scope('for="50ms"', '<invoke queue="work" timeout="1h"><body>1</body></invoke>')))
    with late_lane(database, "timers"):
        instance = api.call("order", "place", {"id": 1})["instanceId"]
        api.act(instance, "suspend")
    wait_until(database, clock(database) + 0.1)
    answer(api)
    wait_for_internal_messages(database)
    api.act(instance, "resume")
    assert take_bodies(api, "outcomes") == [[1, "expired"]]


@pytest.mark.parametrize(("paid", "expected"), [(2, "expired"), (1, "cancelled")])
def test_a_late_answer_waits_for_an_alarm_that_is_put_off(api, database, paid, expected):
    cancelling = f'<receive queue="payments">{BY_ID}</receive>{outcome("cancelled")}<exit/>'
    calling = f'<invoke queue="work" timeout="1h"><body>1</body></invoke>{outcome("answered")}'
    api.deploy(
        order(scope('for="50ms"', f"<flow><sequence>{cancelling}</sequence><sequence>{calling}</sequence></flow>"))
    )
    with late_queue(database, "payments"), late_lane(database, "timers"):
        api.send("payments", {"id": paid})
        instance = api.call("order", "place", {"id": 1})["instanceId"]
        wait_until(database, clock(database) + 0.1)
        answer(api)
        wait_for_internal_messages(database)
    api.wait_for_status(instance, "terminated")
    assert take_bodies(api, "outcomes") == [[1, expected]]


@pytest.mark.parametrize("ending", ["<exit/>", ""])
def test_an_answer_that_ends_an_incident_comes_after_an_alarm_that_was_due_before_it(api, database, ending):
    calling = '<invoke queue="work" timeout="1s"><body>1</body></invoke>'
    api.deploy(order(scope('for="1100ms"', calling).replace("<exit/>", ending)))
    with late_lane(database, "timers"):
        instance = api.call("order", "place", {"id": 1})["instanceId"]
        [request] = api.take("work")
        due = clock(database) + 1.1
    api.wait_for_status(instance, "incident")
    wait_until(database, due + 0.01)
    reply_to(api, request)
    expected = [[1, "expired"]] if ending else [[1, "expired"], [1, "paid"]]
    assert take_bodies(api, "outcomes", len(expected)) == expected


def test_an_operator_cannot_deliver_a_message_past_an_alarm_that_is_put_off(api, database):
    api.deploy(order(pick(more=f'<onMessage operation="cancel">{BY_ID}{outcome("cancelled")}</onMessage>')))
    api.call("order", "cancel", {"id": "mistyped"})
    [held] = api.items("unmatched")
    with late_queue(database, "payments"), late_lane(database, "timers"):
        api.send("payments", {"id": 1})
        instance = api.call("order", "place", {"id": 1})["instanceId"]
        wait_until(database, clock(database) + 0.1)
        assert api.request("POST", f"unmatched/{held['number']}/deliver", {"instance": instance}).status_code == 503
    assert take_bodies(api, "outcomes") == [[1, "paid"]]


def test_a_timely_message_beats_the_alarm_though_a_late_one_of_a_higher_priority_has_overtaken_it(api, database):
    api.deploy(order(pick()))
    with late_lane(database, "timers"):
        with late_queue(database, "payments"):
            api.send("payments", {"id": 1})
            api.call("order", "place", {"id": 1})
            wait_until(database, clock(database) + 0.1)
            api.send("payments", {"id": 1}, priority=9)
        wait_until_taken(api, "payments")
    assert take_bodies(api, "outcomes") == [[1, "paid"]]


def gathering(closer):
    return process(
        "gathering",
        f"""<aggregate queue="parts" variable="part" collect="$part.n" into="parts" createInstance="yes">
              <correlation set="id" key=".body.id" initiate="join"/>
              <closedBy {closer}>{BY_ID}</closedBy>
            </aggregate>
            <send queue="outcomes"><body>$parts</body></send>""",
    )


@pytest.mark.parametrize("has_begun", [False, True])
@pytest.mark.parametrize("closer", ['operation="close"', 'queue="closings"'])
def test_a_closing_message_waits_for_the_parts_that_came_before_it(api, database, closer, has_begun):
    api.deploy(gathering(closer))
    parts = [{"id": 1, "n": n} for n in range(300)]
    if has_begun:
        api.send("parts", parts.pop(0))
        wait_for_counts(api, "gathering", running=1)
    with late_queue(database, "parts"):
        send_all(api, "parts", parts)
        api.call("gathering", "close", {"id": 1}) if "operation" in closer else api.send("closings", {"id": 1})
        eventually(lambda: not api.browse("closings"))
        wait_until(database, clock(database) + 0.01)
        api.send("parts", {"id": 1, "n": "too late"})
    assert take_bodies(api, "outcomes") == [list(range(300))]


def test_a_closing_message_that_is_sent_together_with_its_parts_comes_last(api):
    api.deploy(gathering('queue="closings"'))
    splitting = """<receive operation="split" variable="id" createInstance="yes"/>
        <forEach in="[range(300)]" variable="n"><send queue="parts"><body>{$id, $n}</body></send></forEach>
        <send queue="closings"><body>{$id}</body></send>"""
    api.deploy(process("splitting", splitting))
    for n in range(3):
        api.call("splitting", "split", n)
    assert take_bodies(api, "outcomes", 3) == [list(range(300))] * 3


@pytest.mark.parametrize("hold", ["0s", "50ms"])
def test_a_hold_does_not_end_while_the_message_that_starts_its_instance_waits_in_a_queue(api, database, hold):
    api.deploy(order(pick(f'queue="payments" hold="{hold}"', 'for="1h"'), start='queue="orders"'))
    with late_queue(database, "orders"):
        api.send("orders", {"id": 1})
        wait_until(database, clock(database) + 0.01)
        for n in (1, 2):
            api.send("payments", {"id": n})
        assert dead_letter(api, "payments")[0] == {"id": 2}
    assert take_bodies(api, "outcomes") == [[1, "paid"]]


def test_an_alarm_does_not_wait_for_input_that_its_instance_does_not_listen_to(api, database):
    api.deploy(order(pick('operation="pay"') + '<receive queue="returns">' + BY_ID + "</receive>"))
    api.deploy(process("other", '<receive topic="news" createInstance="yes"/>'))
    with late_lane(database, "mail"), late_queue(database, "returns"):
        api.publish("news", {"id": 1})
        api.send("returns", {"id": 1})
        api.call("order", "place", {"id": 1})
        assert take_bodies(api, "outcomes") == [[1, "expired"]]


def test_a_queue_that_is_as_good_as_paused_neither_stops_alarms_nor_lets_a_paid_order_expire(api, database):
    api.deploy(order(pick()))
    api.put("queues/payments", {"rate": 0.0001})
    send_all(api, "payments", [{"id": f"other {n}"} for n in range(600)] + [{"id": 1}])
    for n in (1, 2):
        api.call("order", "place", {"id": n})
    assert sorted(take_bodies(api, "outcomes", 2)) == [[1, "paid"], [2, "expired"]]
    assert len(api.browse("payments")) >= 599


def pause(api, queue, **policy):
    """The rate allows one message at once, and then none for hours. That one is used up."""
    api.put(f"queues/{queue}", {"rate": 0.0001, **policy})
    api.send(queue, {"id": "first"})
    wait_until_taken(api, queue)


def ids_in(api, queue):
    return [message["body"]["id"] for message in api.browse(queue)]


@pytest.mark.parametrize(("policy", "left"), [("grouped", ["other", "newer"]), ("serial", ["newer"])])
def test_a_paused_queue_lets_an_awaited_message_through_with_those_that_it_may_not_overtake(api, policy, left):
    api.deploy(order(pick()))
    pause(api, "payments", order=policy)
    for key, group in [("other", "b"), ("older", "a"), (1, "a"), ("newer", "a")]:
        api.send("payments", {"id": key}, group=group)
    api.call("order", "place", {"id": 1})
    assert take_bodies(api, "outcomes") == [[1, "paid"]]
    assert ids_in(api, "payments") == left


def test_an_awaited_message_stays_behind_a_leased_one_of_its_group(api, database):
    api.put("queues/payments", {"rate": 0.0001})
    for key, group in [("leased", "a"), (1, "a"), ("other", "b")]:
        api.send("payments", {"id": key}, group=group)
    [leased] = api.receive("payments")
    api.deploy(order(pick()))
    api.call("order", "place", {"id": 1})
    eventually(lambda: database.query("select count(*) from baton.messages where rank < 0")[0][0] == 2)
    wait_until(database, clock(database) + 1.2)
    assert ids_in(api, "payments") == ["leased", 1, "other"]
    api.ack("payments", leased)
    assert take_bodies(api, "outcomes") == [[1, "paid"]]


SELECTING = f"""<pick><onMessage queue="payments" selector="JMSCorrelationID = {{$o.id}}">{outcome("paid")}</onMessage>
    <onAlarm for="50ms">{outcome("expired")}</onAlarm></pick>"""


def test_an_instance_without_a_key_takes_from_a_paused_queue_only_the_first_message_that_it_selects(api, database):
    api.deploy(order(SELECTING))
    pause(api, "payments")
    for number, wanted in enumerate("cccaaa"):
        api.send("payments", {"id": number}, correlationId=wanted)
    for key in "ab":
        api.call("order", "place", {"id": key})
    assert sorted(take_bodies(api, "outcomes", 2)) == [["a", "paid"], ["b", "expired"]]
    wait_until(database, clock(database) + 1.2)
    assert ids_in(api, "payments") == [0, 1, 2, 4, 5]


def test_newer_messages_of_a_higher_priority_do_not_keep_an_overdue_order_from_its_payment(api, database):
    api.deploy(order(pick()))
    api.put("queues/payments", {"rate": 5})
    with late_queue(database, "payments"):
        api.send("payments", {"id": 1}, priority=0)
        send_all(api, "payments", [{"id": f"other {n}"} for n in range(3000)])
    api.call("order", "place", {"id": 1})
    assert take_bodies(api, "outcomes") == [[1, "paid"]]
    assert api.queue("payments")["counts"]["waiting"] > 2000
