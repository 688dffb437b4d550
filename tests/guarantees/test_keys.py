"""Which values are the same key, and which instance a message with several keys is for."""

import pytest

from harness.node import EXAMPLES
from harness.scenario import process


@pytest.mark.parametrize(
    ("placed", "paid", "outcome"),
    [
        ("42.0", "42", "delivered"),
        ("1e3", '"1000"', "delivered"),
        ("0.0", "0", "delivered"),
        ("10.10", '"10.10"', "delivered"),
        ('"10.10"', "10.10", "delivered"),
        ("10.10", "10.1", "delivered"),
        ("10.1", "1.0100e1", "delivered"),
        ("10.10", '"10.1"', "delivered"),
        ("12345678901234567890.0", "12345678901234567890", "delivered"),
        ("100000000000000000000", "1e20", "delivered"),
        ('"1.10"', '"1.1"', "held"),
        ("0.10000000000000000001", "0.1", "held"),
        ("42.5", "42", "held"),
        ("9007199254740993.0", "9007199254740992", "held"),
    ],
)
def test_a_number_is_one_key_however_it_is_written(api, placed, paid, outcome):
    api.deploy(EXAMPLES / "order.xml")
    as_json = {"content-type": "application/json"}
    api.call("order", "place", f'{{"orderId": {placed}}}', headers=as_json)
    assert api.call("order", "pay", f'{{"orderId": {paid}}}', headers=as_json)["outcome"] == outcome


def test_a_number_in_any_spelling_is_taken_and_finds_what_was_held_for_it(node):
    node.api.deploy(EXAMPLES / "order.xml")

    def send(operation, number):
        body = f'{{"orderId": {number}}}'
        return node.api.try_call("order", operation, body, headers={"content-type": "application/json"})

    first = send("place", "7.50").json()["instanceId"]
    node.stop()
    node.start()
    assert [send("place", number).status_code for number in ("7.5", "7.500")] == [409, 409]
    assert send("pay", "7.5000").json()["instanceId"] == first

    assert send("pay", "8.250").json()["outcome"] == "held"
    second = send("place", "8.2500").json()["instanceId"]
    for instance in (first, second):
        node.api.wait_for_status(instance)


def test_a_message_that_shares_only_one_of_two_keys_is_not_for_that_instance(api):
    api.deploy(
        process(
            "pair",
            """<receive operation="go" createInstance="yes">
                 <correlation set="a" key=".body.a" initiate="yes"/><correlation set="b" key=".body.b" initiate="yes"/>
               </receive>
               <receive operation="end" hold="0s">
                 <correlation set="a" key=".body.a"/><correlation set="b" key=".body.b"/>
               </receive>""",
        )
    )
    started = api.call("pair", "go", {"a": 1, "b": 1})
    assert api.try_call("pair", "end", {"a": 1, "b": 9}).status_code == 404
    api.call("pair", "end", {"a": 1, "b": 1})
    assert api.instance(started["instanceId"])["status"] == "completed"
