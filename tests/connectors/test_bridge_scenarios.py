"""A bridge and a real broker: a second Baton or, with `make bridges`, ActiveMQ and RabbitMQ.

Each test runs with the bridge on STOMP and on OpenWire. Its own client of the peer speaks STOMP or is a Java program.
"""

import base64
import os
import uuid
from contextlib import closing

import pytest

from harness import eventually, texts
from harness.bridging import CONFIRMATIONS, OPENWIRE, STOMP, Relay, counted, route, running, write_config
from harness.brokers import LARGEST, ActiveMq, Baton, RabbitMq
from harness.scenario import process

PERSISTENT = {"persistent": "true"}
only_stomp = pytest.mark.parametrize("scheme", [STOMP], ids=["stomp"])
only_openwire = pytest.mark.parametrize("scheme", [OPENWIRE], ids=["openwire"])


@pytest.fixture(scope="module", params=os.getenv("BRIDGE_PEERS", "baton").split())
def peer(request, tmp_path_factory, shared_postgres):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "baton":
        broker = Baton(folder, shared_postgres.create_database().url)
    else:
        broker = {"activemq": ActiveMq, "rabbitmq": RabbitMq}[request.param](folder)
    with closing(broker):
        broker.start()
        yield broker


@pytest.fixture
def name():
    """For the test's destinations and routes, since the peer is shared."""
    return f"t{uuid.uuid4().hex[:8]}"


@pytest.fixture(params=[STOMP, OPENWIRE], ids=["stomp", "openwire"])
def scheme(request):
    return request.param


@pytest.fixture
def address(peer, scheme):
    if scheme == OPENWIRE and peer.kind == "rabbitmq":
        pytest.skip("RabbitMQ has no OpenWire")
    return peer.address_for(scheme)


@pytest.fixture
def relay(address):
    with Relay(address) as relay:
        yield relay


@pytest.fixture
def bridge(start_node, address, scheme, tmp_path):
    def start(routes, *flags, address=address, **settings):
        config = write_config(tmp_path / "baton.toml", address, routes, scheme, **settings)
        return start_node("--config", config, *flags)

    return start


@pytest.fixture
def remote(peer, clients):
    return lambda: clients.wire(peer.address)


def only_with(peer, kind):
    if peer.kind != kind:
        pytest.skip(f"this is about {kind}")


def numbers(count):
    return [str(number) for number in range(count)]


def fill(client, destination, bodies):
    for body in bodies:
        client.write("SEND", {"destination": destination, "orderId": body, "receipt": body, **PERSISTENT}, body)
    for _ in bodies:
        client.expect("RECEIPT")


def fill_here(api, queue, bodies):
    api.post(f"queues/{queue}/batch", {"messages": [{"body": body, "contentType": "text/plain"} for body in bodies]})


def drain(client, destination):
    client.subscribe(destination)
    return client.rest(destination, PERSISTENT)


def bodies(api, queue):
    return [str(message["body"]) for message in api.browse(queue)]


def first_copies(messages):
    return list({message["batonMessageId"]: message.text for message in messages}.values())


def test_headers_and_bodies_survive_there_and_back(bridge, scheme, clients, name):
    node = bridge({"out.a": {"from": "away", "to": f"/queue/{name}"}, "in.b": {"from": f"/queue/{name}", "to": "back"}})
    headers = {"correlation-id": "c-1", "type": "order", "priority": "7", "reply-to": "/queue/answers"}
    headers |= {"note": r"a\cb\\c\nd é", "blank": ""}
    headers |= {} if scheme == OPENWIRE else {"content-type": "application/json"}
    everything = bytes(range(256))
    here = clients.wire(node.stomp)
    here.send("away", '{"broken": ', headers)
    here.send("away", everything, {"content-length": 256})
    here.send("away", "")
    here.send("away", b"", {"content-length": 0})
    here.send("away", "Grüße 🚀", expires=4102444800000)

    here.subscribe("back")
    first, binary, empty_text, empty_bytes, text = here.take(5)

    assert (first.text, {key: first.headers.get(key) for key in headers}) == ('{"broken": ', headers)
    assert (binary.body, binary["content-length"]) == (everything, "256")
    assert (empty_text.body, empty_text.headers.get("content-length")) == (b"", None)
    assert (empty_bytes.body, empty_bytes["content-length"]) == (b"", "0")
    assert (text.text, text.headers.get("content-length"), text["expires"]) == ("Grüße 🚀", None, "4102444800000")


def test_a_message_goes_out_persistent_with_its_id(bridge, remote, name):
    api = bridge({"out.a": {"from": f"/queue/{name}", "selector": "rush = 'yes'"}}).api
    api.send(name, "stays")
    sent = api.send(name, {"orderId": 7}, **{"property.rush": "yes"})

    route(api, "a", counted(forwarded=1))

    (message,) = drain(remote(), f"/queue/{name}")
    assert (message["batonMessageId"], message["persistent"], message["rush"]) == (sent["messageId"], "true", "yes")
    assert bodies(api, name) == ["stays"]


@pytest.mark.parametrize("victim", ["bridge", "peer"])
def test_a_kill_in_mid_stream_loses_nothing_and_keeps_order(bridge, peer, scheme, relay, remote, name, victim):
    """The kill comes when messages are stored on one side, and the other side has not heard so."""
    sent = numbers(400)
    fill(remote(), f"/queue/{name}.in", sent)
    id_header = {"id-header": "orderId"} if peer.kind == "rabbitmq" else {}
    routes = {
        "in.a": {"from": f"/queue/{name}.in", "to": "arrived", **id_header},
        "out.b": {"from": "leaving", "to": f"/queue/{name}.out"},
    }
    relay.swallows_after = dict.fromkeys(CONFIRMATIONS[scheme], 100)
    node = bridge(routes, address=relay.address, window=16, heart_beat="1500ms")
    node.api.put("queues/leaving", {"maxDeliveries": 1})
    fill_here(node.api, "leaving", sent)
    eventually(lambda: len(relay.swallowed) == 2, timeout=90)

    (node if victim == "bridge" else peer).kill()
    relay.swallows_after = {}
    (node if victim == "bridge" else peer).start()

    assert route(node.api, "a", counted(forwarded=400, duplicates=1))["counts"]["forwarded"] == 400
    assert route(node.api, "b", counted(forwarded=400))["counts"]["deadLetters"] == 0
    assert bodies(node.api, "arrived") == sent
    assert first_copies(drain(remote(), f"/queue/{name}.out")) == sent
    node.stop()
    assert drain(remote(), f"/queue/{name}.in") == []


def test_equal_messages_are_not_taken_for_duplicates(bridge, remote, name):
    client = remote()
    for _ in range(3):
        client.send(f"/queue/{name}", "same", PERSISTENT, **{"amqp-message-id": "1", "batonMessageId": "1"})

    api = bridge({"in.a": {"from": f"/queue/{name}"}}).api

    assert texts_of(api.take(name, 3)) == ["same"] * 3


def texts_of(messages):
    return [message["body"] for message in messages]


def test_a_named_id_also_catches_a_producer_that_sends_twice(bridge, remote, name):
    client = remote()
    for order, body in [("1", "first"), ("1", "first"), ("1", "corrected"), ("", "no id"), ("", "no id")]:
        client.send(f"/queue/{name}", body, PERSISTENT, orderId=order)

    api = bridge({"in.a": {"from": f"/queue/{name}", "id-header": "orderId"}}).api

    assert route(api, "a", counted(forwarded=4))["counts"]["duplicates"] == 1
    assert bodies(api, name) == ["first", "corrected", "no id", "no id"]


def test_a_topic_is_kept_for_a_bridge_that_is_away(bridge, peer, remote, name):
    wildcard, selector = ("#", {}) if peer.kind == "rabbitmq" else (">", {"selector": "region = 'eu'"})
    node = bridge({f"in.{name}": {"from": f"/topic/{name}.{wildcard}", **selector}})
    node.api.put("subscriptions/seen", {"topic": f"{name}.>"})
    route(node.api, name, running)
    node.stop()

    client = remote()
    client.send(f"/topic/{name}.a", "1", PERSISTENT, region="eu")
    if selector:
        client.send(f"/topic/{name}.a", "unwanted", PERSISTENT, region="us")
    client.send(f"/topic/{name}.b.c", "2", PERSISTENT, region="eu")
    node.start()

    assert [(one["topic"], one["body"]) for one in node.api.take("seen", 2)] == [(f"{name}.a", 1), (f"{name}.b.c", 2)]


def test_a_topic_bridged_both_ways_has_each_message_once_on_each_side(bridge, remote, name):
    topic = {"from": f"/topic/{name}"}
    api = bridge({f"in.{name}": topic, "out.b": topic}).api
    api.put("subscriptions/seen", {"topic": name})
    route(api, name, running)
    client = remote()
    client.subscribe(f"/topic/{name}")

    api.publish(name, "from here")
    route(api, name, counted(echoes=1))
    client.send(f"/topic/{name}", "from there", PERSISTENT)
    route(api, "b", counted(echoes=1))

    assert bodies(api, "seen") == ["from here", "from there"]
    assert texts(client.rest(f"/topic/{name}")) == ["from here", "from there"]


def test_a_message_that_queues_pass_in_a_circle_becomes_a_dead_letter(bridge, name):
    api = bridge({"in.a": {"from": f"/queue/{name}"}, "out.b": {"from": f"/queue/{name}"}}, max_hops=4).api

    api.send(name, "dizzy")

    (dead,) = api.take(f"DLQ.{name}")
    assert dead["body"] == "dizzy"
    assert "`max-hops`" in dead["properties"]["deadLetterReason"]
    assert [route(api, one, counted(forwarded=2))["counts"]["forwarded"] for one in "ab"] == [2, 2]


def test_a_message_too_large_for_the_peer_is_set_aside(bridge, remote, name):
    api = bridge({"out.a": {"from": f"/queue/{name}"}}).api
    large = "x" * (LARGEST + 1)

    fill_here(api, name, ["before", large, "after"])

    assert route(api, "a", counted(forwarded=2, deadLetters=1))["lastError"]["message"].startswith("a message went")
    assert bodies(api, f"DLQ.{name}") == [large]
    assert first_copies(drain(remote(), f"/queue/{name}")) == ["before", "after"]


@only_stomp
def test_a_frame_too_large_for_rabbitmq_is_set_aside_even_on_a_serial_queue(bridge, peer, remote, name):
    only_with(peer, "rabbitmq")
    api = bridge({"out.a": {"from": f"/queue/{name}"}}).api
    api.put(f"queues/{name}", {"order": "serial"})

    fill_here(api, name, ["before", "x" * (5 << 20), "after"])

    route(api, "a", counted(forwarded=2, deadLetters=1))
    assert [len(body) for body in bodies(api, f"DLQ.{name}")] == [5 << 20]
    assert first_copies(drain(remote(), f"/queue/{name}")) == ["before", "after"]


@only_stomp
def test_properties_are_no_instructions_to_rabbitmq(bridge, peer, remote, name):
    only_with(peer, "rabbitmq")
    api = bridge({"out.a": {"from": f"/queue/{name}"}}).api
    properties = {"x-message-ttl": "1", "x-max-length": "1", "x-expires": "1", "expiration": "0", "CC": "sales"}

    api.send(name, "first", **{f"property.{key}": value for key, value in properties.items()})
    api.send(name, "second", **{"property.x-request-id": "r-1"})

    route(api, "a", lambda found: counted(forwarded=2)(found) or found["lastError"])
    first, second = drain(remote(), f"/queue/{name}")
    assert {key: first[f"original-{key}"] for key in properties} == properties
    assert second["x-request-id"] == "r-1"


@only_stomp
@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_messages_wait_for_a_queue_that_rabbitmq_lacks(bridge, peer, remote, name, kind):
    only_with(peer, "rabbitmq")
    api = bridge({"out.a": {"from": "leaving", "to": f"/amq/queue/{name}"}}).api
    api.send("leaving", "kept")

    found = route(api, "a", lambda found: found["lastError"] or found["counts"]["forwarded"])
    assert bodies(api, "leaving") == ["kept"]
    assert "make the queue, or correct `to`" in found["lastError"]["message"]
    remote().send(f"/queue/{name}", "made", {"x-queue-type": kind, **PERSISTENT})

    route(api, "a", counted(forwarded=1))
    arrived = drain(remote(), f"/amq/queue/{name}")
    assert [(one.text, one["redelivered"]) for one in arrived] == [("made", "false"), ("kept", "false")]


@only_stomp
def test_what_activemq_cannot_show_stays_whole_among_its_dead_letters(bridge, peer, clients, name):
    only_with(peer, "activemq")
    peer.jms("send", name, "map", "stream", "object", "unicode", "text")

    node = bridge({"in.a": {"from": f"/queue/{name}"}})

    (here := clients.wire(node.stomp)).subscribe(name)
    assert texts(here.take(2)) == ["A\0é🚀", "A-17"]
    assert [one["properties"]["kind"] for one in node.api.take(f"DLQ.{name}", 3)] == ["map", "stream", "object"]
    eventually(
        lambda: peer.jms("browse", "ActiveMQ.DLQ"), ["map A-17", "stream A-17", "object A-17"].__eq__, timeout=240
    )


@only_openwire
def test_every_kind_of_message_crosses_both_ways_with_its_types(bridge, peer, jvm, name):
    bridge({"in.a": {"from": f"/queue/{name}"}, "out.b": {"from": name, "to": f"/queue/{name}.back"}})

    jvm.run("Bridged.everyKindComesBackAsItWas", peer.openwire, broker=peer.kind, queue=lambda: name)


@only_openwire
def test_a_blob_message_becomes_a_dead_letter_and_the_route_goes_on(bridge, peer, jvm, name):
    only_with(peer, "activemq")
    api = bridge({"in.a": {"from": f"/queue/{name}"}}).api

    jvm.run("Bridged.sendsABlobAndAText", peer.openwire, queue=lambda: name)

    [after], [dead] = api.take(name), api.take(f"DLQ.{name}")
    assert (after["body"], base64.b64decode(dead["bodyBase64"])) == ("after", b"file:/scans/7.pdf")
    assert "BlobMessage" in dead["properties"]["deadLetterReason"]


@only_openwire
def test_requests_keep_the_ids_that_their_replies_need(bridge, peer, jvm, name):
    routes = {"in.a": {"from": f"/queue/{name}"}, "out.b": {"from": f"{name}.back"}, "out.c": {"from": f"{name}.asked"}}
    activities = f"""<receive queue="{name}" variable="asked" headers="request" createInstance="yes"/>
        <send inReplyTo="request" as="map" types="twice:long"><body>{{twice: ($asked.count * 2)}}</body></send>
        <send queue="{name}.asked" replyTo="answers" producerId="ID:order-7"/>"""
    bridge(routes).api.deploy(process("server", activities))

    jvm.run("Bridged.aCompressedRequestIsAnsweredByItsId", peer.openwire, queue=lambda: name)
    jvm.run("Bridged.aRequestFromBatonHasItsProducersId", peer.openwire, queue=lambda: f"{name}.asked")


@only_openwire
def test_a_body_that_openwire_writes_differently_is_still_known_as_an_echo(bridge, name):
    topic = {"from": f"/topic/{name}"}
    api = bridge({f"in.{name}": topic, "out.b": topic}).api
    route(api, name, running)
    spaced = {"bodyBase64": "eyAiYSI6IDEgfQ==", "contentType": "application/vnd.baton.map+json"}
    latin = {"bodyBase64": "6Q==", "contentType": "text/plain; charset=iso-8859-1"}

    api.post(f"topics/{name}/batch", {"messages": [spaced, latin, {}]})

    assert route(api, name, counted(echoes=3))["counts"]["forwarded"] == 0


@only_openwire
def test_an_idle_route_keeps_its_connection(bridge, relay, name):
    """The relay counts its keep-alives."""
    relay.swallows_after = {b"\0\0\0\x06\x0a": 8}
    api = bridge({"in.a": {"from": f"/queue/{name}"}}, address=relay.address, heart_beat="1s").api

    eventually(lambda: relay.swallowed or relay.connections > 1)

    assert (relay.connections, route(api, "a")["lastError"]) == (1, None)


def test_two_installations_each_get_all_of_a_topic(bridge, new_node, shared_postgres, tmp_path, remote, name):
    one = bridge({f"in.{name}": {"from": f"/topic/{name}", "to": "seen"}})
    route(one.api, name, running)
    one.stop()
    elsewhere = shared_postgres.create_database().url
    other = new_node("--database-url", elsewhere, "--config", tmp_path / "baton.toml").start()
    route(other.api, name, running)

    fill(remote(), f"/topic/{name}", numbers(4))

    assert texts_of(other.api.take("seen", 4)) == [0, 1, 2, 3]
    assert texts_of(one.start().api.take("seen", 4)) == [0, 1, 2, 3]
    names = {route(node.api, name)["subscription"] for node in (one, other)}
    assert [found.rpartition(".")[0] for found in names] == [f"baton.erp.{name}"] * 2


def test_a_message_too_large_for_baton_is_set_aside(bridge, remote, name):
    client = remote()
    for body in ["before", "x" * 100_000, "after"]:
        client.send(f"/queue/{name}", body, PERSISTENT)

    api = bridge({"in.a": {"from": f"/queue/{name}"}}, "--max-body", "64KiB").api

    assert texts_of(api.take(name, 2)) == ["before", "after"]
    (dead,) = api.take(f"DLQ.{name}")
    assert dead["body"] == "x" * 100_000
    assert "--max-body" in dead["properties"]["deadLetterReason"]


def test_a_full_queue_holds_the_peer_back(bridge, remote, name):
    api = bridge({"in.a": {"from": f"/queue/{name}"}}, window=4).api
    api.put(f"queues/{name}", {"maxDepth": 5})

    fill(remote(), f"/queue/{name}", numbers(20))

    assert "maxDepth" in route(api, "a", lambda found: found["state"] == "blocked")["lastError"]["message"]
    assert bodies(api, name) == numbers(5)
    assert texts_of(api.take(name, 20)) == list(range(20))


def test_a_full_peer_holds_the_bridge_back(bridge, peer, remote, name):
    if peer.kind == "baton":
        peer.node.api.put(f"queues/{name}", {"maxDepth": 3})
    elif peer.kind == "rabbitmq":
        peer.control("set_policy", name, name, '{"max-length": 3, "overflow": "reject-publish"}')
    else:
        pytest.skip("ActiveMQ has no limit on the messages in a queue")
    api = bridge({"out.a": {"from": f"/queue/{name}"}}).api
    fill_here(api, name, numbers(12))
    route(api, "a", lambda found: found["lastError"])

    client, seen = remote(), {}
    client.subscribe(f"/queue/{name}", {"ack": "client-individual", "prefetch-count": 1})
    while len(seen) < 12:
        client.ack(message := client.next())
        seen[message.text] = True

    assert list(seen) == numbers(12)
    assert route(api, "a", counted(forwarded=12))["counts"]["deadLetters"] == 0
