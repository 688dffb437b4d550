"""Messages cross between OpenWire and the other protocols. Bridged.java is the Java program."""

import pytest
from proton import Message, byte, char, float32, short

from harness.jms import url_of
from harness.node import JMS_PORTS
from harness.scenario import in_background

MAP = "application/vnd.baton.map+json"


@pytest.fixture
def node(start_node):
    return start_node(*JMS_PORTS)


def test_every_kind_goes_from_openwire_to_amqp_and_back(jvm, node, proton):
    def echo():
        client = proton(node)
        client.send("q.back", *client.take(client.receiver("q"), 7))

    echoing = in_background(echo)

    jvm.run("Bridged.everyKindComesBackAsItWas", url_of(node), queue=lambda: "q")
    echoing.result()


def test_amqp_and_http_exchange_a_map_with_its_types(node, api, proton):
    entries = {"count": short(7), "price": float32(0.5), "grade": char("A"), "raw": b"\0\xff"}
    client = proton(node)
    client.send("a", Message(body=entries, properties={"level": byte(3)}))

    [shown] = api.take("a")
    fields = {key: shown[key] for key in ("body", "contentType", "properties", "propertyTypes")}
    api.post("queues/b/batch", {"messages": [fields]})

    assert shown["body"] == {"count": 7, "price": 0.5, "grade": "A", "raw": "AP8="}
    assert shown["contentType"] == f'{MAP}; types="count:short,price:float,grade:char,raw:bytes"'
    [back] = client.take(client.receiver("b"))
    assert (back.body, type(back.properties["level"])) == (entries, byte)
    assert [type(back.body[name]) for name in ("count", "price", "grade")] == [short, float32, char]


def test_amqp_data_is_text_or_bytes_by_its_content_type(node, api, proton):
    kinds = ["text/plain", "application/json", "application/pdf"]

    proton(node).send("q", *(Message(body=b"[1]", inferred=True, content_type=kind) for kind in kinds))

    assert [(one["bodyType"], one["contentType"]) for one in api.take("q", 3)] == [
        *zip(["text", "text", "bytes"], kinds, strict=True)
    ]
