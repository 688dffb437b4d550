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
        ("42.5", "42", "held"),
        ("9007199254740993.0", "9007199254740992", "held"),
    ],
)
def test_a_whole_number_is_one_key_however_it_is_written(api, placed, paid, outcome):
    api.deploy(EXAMPLES / "order.xml")
    as_json = {"content-type": "application/json"}
    api.call("order", "place", f'{{"orderId": {placed}}}', headers=as_json)
    assert api.call("order", "pay", f'{{"orderId": {paid}}}', headers=as_json)["outcome"] == outcome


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
