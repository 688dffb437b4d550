"""What `aggregate`, `resequence` and schemas need from the runtime: chunks, positions and validation on arrival."""

import json
import random

from harness import eventually
from harness.scenario import dead_letter, process, send_all, take_bodies, together, wait_for_counts, wait_until_taken

JOIN = '<correlation set="key" key=".body.key" initiate="join"/>'
GATHER = process(
    "gather",
    f"""<aggregate operation="add" variable="part" collect="$part.n" into="all" count="{{$part.of}}" timeout="1h"
                   createInstance="yes">{JOIN}</aggregate>
        <send queue="out"><body>$all</body></send>""",
)


def ordering(attributes, gap="1h"):
    return process(
        "ordering",
        f"""<resequence queue="in" variable="next" position=".body.n" gap="{gap}" rejects="rejects" {attributes}
                        createInstance="yes">{JOIN}<send queue="out"><body>$next</body></send></resequence>""",
    )


def rows(database, table):
    return database.query(f"select count(*) from baton.{table}")[0][0]


def rejection(api):
    [message] = api.take("rejects")
    return message["body"]["n"], message["properties"]["rejectReason"]


def test_parts_stay_out_of_the_state_and_survive_a_crash(node, database):
    node.api.deploy(GATHER)
    parts = [f"part {number:040}" for number in range(200)]
    for part in parts[:-1]:
        receipt = node.api.call("gather", "add", {"key": 1, "n": part, "of": len(parts)})
    assert node.api.instance(receipt["instanceId"])["waitingFor"][0]["progress"] == "199 parts so far"
    assert database.query("select octet_length(state) + octet_length(large) from baton.instances")[0][0] < 1200
    assert database.query("select max(octet_length(entries) + octet_length(large)) from baton.history")[0][0] < 600
    assert rows(database, "chunks") > 10
    node.kill()
    node.start().api.call("gather", "add", {"key": 1, "n": parts[-1], "of": len(parts)})
    assert take_bodies(node.api, "out") == [parts]
    assert rows(database, "chunks") == 0


def test_a_count_may_be_a_whole_number_with_a_point(api):
    api.deploy(GATHER)
    for n in range(2):
        api.call("gather", "add", {"key": "a", "n": n, "of": 2.0})
    assert take_bodies(api, "out") == [[0, 1]]


def test_the_chunks_of_a_terminated_instance_are_deleted(api, database):
    api.deploy(GATHER)
    receipt = api.call("gather", "add", {"key": 1, "n": "x" * 5000})
    assert rows(database, "chunks") == 1
    api.act(receipt["instanceId"], "terminate")
    assert rows(database, "chunks") == 0


def test_simultaneous_parts_on_two_nodes_are_each_in_one_result(start_node):
    apis = [start_node().api for _ in range(2)]
    apis[0].deploy(GATHER)
    parts = [{"key": number % 2, "n": f"{number:060}", "of": 50} for number in range(300)]
    together(lambda n: apis[n // 2 % 2].call("gather", "add", parts[n]), range(300), threads=20)
    results = take_bodies(apis[0], "out", 6)
    assert [len({int(n) % 2 for n in result}) for result in results] == [1] * 6
    assert sorted(n for result in results for n in result) == [part["n"] for part in parts]


def test_a_for_each_gets_back_the_results_of_earlier_turns(api, database):
    activities = """
        <receive operation="run" createInstance="yes"/>
        <forEach in="[range(20)]" variable="n" collect='"\\($n)" * 300' into="all"><wait for="1ms"/></forEach>
        <reply operation="run"><body>$all</body></reply>"""
    api.deploy(process("rounds", activities))
    assert api.call("rounds", "run") == [str(n) * 300 for n in range(20)]
    assert rows(database, "chunks") == 0


def test_a_position_outlives_its_instance_a_crash_and_a_new_version(node):
    node.api.deploy(ordering('idle="0s"', gap="100ms"))
    send_all(node.api, "in", [{"key": 1, "n": n} for n in (1, 3)])
    assert [body["n"] for body in take_bodies(node.api, "out", 2)] == [1, 3]
    eventually(lambda: node.api.instances(process="ordering", status="running") == [])
    node.kill()
    api = node.start().api
    api.deploy(ordering('idle="0s"'))
    send_all(api, "in", [{"key": 1, "n": n} for n in (5, 3, 2, 4)])
    assert [body["n"] for body in take_bodies(api, "out", 2)] == [4, 5]
    assert [rejection(api), rejection(api)] == [(3, "duplicate"), (2, "late")]


def test_a_position_is_forgotten_in_the_end(api, database):
    api.deploy(ordering('idle="0s" remember="100ms"'))
    for round_number in (1, 2):
        api.send("in", {"key": 1, "n": 1})
        assert take_bodies(api, "out") == [{"key": 1, "n": 1}]
        wait_for_counts(api, "ordering", completed=round_number)
        eventually(lambda: rows(database, "positions") == 0)


def test_shuffled_and_repeated_messages_on_two_nodes_leave_once_and_in_order(start_node):
    apis = [start_node().api for _ in range(2)]
    apis[0].deploy(ordering('idle="0s"'))
    chance = random.Random(6)
    messages = [{"key": key, "n": n} for key in range(4) for n in range(1, 41)]
    messages += chance.sample(messages, 20)
    messages.sort(key=lambda message: message["n"] + chance.uniform(0, 3))
    together(lambda n: apis[n % 2].send("in", messages[n]), range(len(messages)), threads=4)
    released = take_bodies(apis[0], "out", 160)
    for key in range(4):
        assert [body["n"] for body in released if body["key"] == key] == list(range(1, 41))
    assert {message["properties"]["rejectReason"] for message in apis[0].take("rejects", 20)} == {"duplicate"}


def test_terminating_a_resequencer_loses_no_message(api):
    api.deploy(ordering(""))
    api.send("in", {"key": 1, "n": 2})
    wait_until_taken(api, "in")
    [instance] = api.instances(process="ordering")
    assert api.instance(instance["id"])["waitingFor"][0]["progress"] == "expects position 1, and holds back 1"
    api.act(instance["id"], "terminate")
    assert rejection(api) == (2, "abandoned")


def deploy_with_schemas(api, activities):
    order = {"type": "object", "required": ["items"], "properties": {"items": {"items": {"type": "integer"}}}}
    count = '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="count" type="int"/></schema>'
    api.deploy_files({"p.xml": process("strict", activities), "order.json": json.dumps(order), "count.xsd": count})


def test_a_bad_message_is_refused_on_arrival_with_its_path(api):
    deploy_with_schemas(
        api,
        """<pick createInstance="yes">
             <onMessage operation="order" schema="order.json"/>
             <onMessage queue="orders" schema="order.json"/>
             <onMessage queue="counts" schema="count.xsd"/>
           </pick>""",
    )
    bad = {"items": [1, "two"]}
    refused = api.try_call("strict", "order", bad)
    assert refused.status_code == 422
    assert "order.json: at /items/1: want integer, but got string" in refused.json()["detail"]
    api.send("orders", bad)
    assert dead_letter(api, "orders") == (bad, refused.json()["detail"])
    api.send("counts", "<count>many</count>", headers={"content-type": "application/xml"})
    assert "count.xsd: at /count" in dead_letter(api, "counts")[1]
    assert api.instances() == []
    assert api.call("strict", "order", {"items": [1]})["outcome"] == "started"


def test_a_price_in_cents_is_a_multiple_of_a_cent(api):
    schema = {"items": {"anyOf": [{"type": "null"}, {"type": "number", "multipleOf": 0.01}]}}
    receive = """<receive operation="price" schema="prices.json" createInstance="yes"/>"""
    api.deploy_files({"p.xml": process("strict", receive), "prices.json": json.dumps(schema)})
    assert api.call("strict", "price", [cents / 100 for cents in range(-100, 2000)])["outcome"] == "started"
    refused = api.try_call("strict", "price", [19.99, 19.991])
    assert refused.status_code == 422
    assert "prices.json: at /1:" in refused.json()["detail"]


def test_a_message_takes_the_branch_whose_schema_it_fits(api):
    def pick(starts, initiate):
        correlation = f'<correlation set="key" key=".correlationId" initiate="{initiate}"/>'
        branches = [
            f"""<onMessage queue="in" schema="{schema}">{correlation}
                  <send queue="out"><body>"{schema}"</body></send></onMessage>"""
            for schema in ("order.json", "count.xsd")
        ]
        return f"<pick {starts}>{''.join(branches)}</pick>"

    deploy_with_schemas(api, pick('createInstance="yes"', "yes") + pick("", "no"))
    for key in "ab":
        api.send("in", "<count>1</count>", headers={"content-type": "application/xml"}, correlationId=key)
    api.send("in", {"items": []}, correlationId="a")
    api.send("in", "<count>2</count>", headers={"content-type": "application/xml"}, correlationId="b")
    assert take_bodies(api, "out", 4) == ["count.xsd", "count.xsd", "order.json", "count.xsd"]


def test_validate_throws_a_fault_with_the_failing_path(api):
    deploy_with_schemas(
        api,
        """<receive operation="check" variable="order" createInstance="yes"/>
           <validate variable="order" schema="order.json"/>
           <reply operation="check"><body>"fine"</body></reply>
           <faultHandlers><catch faultName="invalidVariables">
             <reply operation="check"><body>$fault.message</body></reply>
           </catch></faultHandlers>""",
    )
    assert api.call("strict", "check", {"items": [1]}) == "fine"
    assert api.call("strict", "check", {}) == "$order is not valid: at /: missing properties 'items'"
