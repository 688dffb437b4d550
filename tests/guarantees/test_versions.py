"""An instance keeps its version, and messages are matched by the key expressions of that version."""

from harness import eventually
from harness.scenario import dead_letter, process, take_bodies, wait_until_taken


def order(field, payments='operation="pay"'):
    return process(
        "order",
        f"""<receive operation="place" createInstance="yes">
              <correlation set="order" key=".body.{field}" initiate="yes"/>
            </receive>
            <receive {payments} variable="payment"><correlation set="order" key=".body.{field}"/></receive>
            <assign variable="matchedBy">"{field}"</assign>""",
    )


def outcome(api, receipt):
    instance = api.instance(receipt["instanceId"])
    return instance["version"], instance["status"], instance["variables"].get("matchedBy")


def test_old_instances_are_matched_by_their_old_key_after_a_redeployment_on_another_node(start_node):
    api, other = start_node().api, start_node().api
    api.deploy(order("id"))
    old = api.call("order", "place", {"id": 1})
    assert other.deploy(order("reference"))["processes"] == [{"name": "order", "version": 2}]
    new = api.call("order", "place", {"reference": 2})
    assert api.call("order", "pay", {"reference": 1})["outcome"] == "held"
    assert api.call("order", "pay", {"id": 2})["outcome"] == "held"
    api.call("order", "pay", {"id": 1})
    assert (outcome(api, old), outcome(api, new)) == ((1, "completed", "id"), (2, "running", None))
    api.call("order", "pay", {"reference": 2})
    assert outcome(api, new) == (2, "completed", "reference")


def test_a_redeployment_moves_its_own_process_off_a_queue_and_a_topic_and_no_other(start_node):
    def listener(name, source):
        selects = f"selector=\"JMSType &lt;&gt; 'not {name}'\""
        starts = (f'<onMessage {kind}="{source}" {selects}><empty/></onMessage>' for kind in ("queue", "topic"))
        return process(name, f'<pick createInstance="yes">{"".join(starts)}</pick>')

    def started(name):
        return len(api.instances(process=name))

    api, other = start_node().api, start_node().api
    for name, source in [("b", "old"), ("a", "old"), ("a", "new")]:
        api.deploy(listener(name, source))
    for node in (api, other):
        node.send("old", 1, type="any")
        node.publish("old", 1, type="any")
    eventually(lambda: started("b") == 4)
    assert started("a") == 0
    api.send("new", 1, type="any")
    eventually(lambda: started("a") == 1)


def test_an_old_version_is_still_there_after_a_restart(node, api):
    api.deploy(order("id"))
    old = api.call("order", "place", {"id": 1})
    api.deploy(order("reference", 'queue="payments"'))
    node.kill()
    node.start()
    api.call("order", "pay", {"id": 1})
    assert outcome(api, old) == (1, "completed", "id")


def test_a_key_is_unique_across_versions(api):
    api.deploy(order("id"))
    api.call("order", "place", {"id": 1})
    api.deploy(order("reference"))
    assert api.try_call("order", "place", {"reference": 1}).status_code == 409


def test_held_messages_get_the_keys_of_the_new_version(api):
    api.deploy(order("id"))
    for n in (1, 2):
        api.call("order", "pay", {"id": 1, "reference": "r", "n": n})
    api.deploy(order("reference", 'operation="pay" hold="1h"'))
    assert outcome(api, api.call("order", "place", {"reference": 1})) == (2, "running", None)
    for n in (1, 2):
        instance = api.instance(api.call("order", "place", {"reference": "r"})["instanceId"])
        assert instance["variables"]["payment"]["n"] == n


def test_a_held_message_that_no_version_can_match_any_more_is_a_dead_letter(api):
    api.deploy(order("id"))
    api.call("order", "pay", {"id": 1})
    api.deploy(order("reference"))
    body, why = dead_letter(api, "order")
    assert body == {"id": 1}
    assert ".body.reference" in why


def test_a_held_message_starts_an_instance_once_a_new_version_lets_it(api):
    api.deploy(order("id"))
    api.call("order", "pay", {"id": 1})
    api.deploy(process("order", '<receive operation="pay" variable="payment" createInstance="yes"/>'))
    [instance] = eventually(api.instances)
    assert api.instance(instance["id"])["variables"] == {"payment": {"id": 1}}


def test_a_held_message_returns_to_its_queue_when_no_process_listens_there_any_more(api):
    api.deploy(order("id", 'queue="payments"'))
    api.send("payments", {"id": 1})
    wait_until_taken(api, "payments")
    api.deploy(order("id"))
    assert take_bodies(api, "payments") == [{"id": 1}]


def test_an_instance_replies_or_not_as_its_own_version_does(api):
    def asking(ending):
        return process(
            "asking",
            f"""<receive operation="go" createInstance="yes"><correlation set="k" key=".body" initiate="yes"/></receive>
                <receive operation="ask"><correlation set="k" key=".body"/></receive>{ending}""",
        )

    replying = asking('<reply operation="ask"><body>{answer: 42}</body></reply>')
    api.deploy(replying)
    api.call("asking", "go", 1)
    api.deploy(asking("<empty/>"))
    api.call("asking", "go", 2)
    api.call("asking", "go", 3)
    assert api.call("asking", "ask", 2)["outcome"] == "delivered"
    assert api.call("asking", "ask", 1) == {"answer": 42}
    api.deploy(replying)
    assert api.call("asking", "ask", 3)["outcome"] == "delivered"
