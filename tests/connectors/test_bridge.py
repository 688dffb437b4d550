"""A bridge's configuration, and what it does when its peer or its node misbehaves. The peer is a second Baton."""

import re
import signal
import socket
import ssl

import pytest
import trustme

from harness import ROOT, eventually, run_baton
from harness.bridging import CONFIRMATIONS, OPENWIRE, STOMP, Relay, counted, route, running, write_config

IN = {"in.a": {"from": "/queue/there", "to": "/queue/arrived"}}
OUT = {"out.b": {"from": "/queue/leaving", "to": "/queue/sent"}}
both_protocols = pytest.mark.parametrize("scheme", [STOMP, OPENWIRE], ids=["stomp", "openwire"])


@pytest.fixture
def scheme():
    return STOMP


@pytest.fixture
def relay(peer, scheme):
    with Relay(peer.address_for(scheme)) as relay:
        yield relay


@pytest.fixture
def bridge(start_node, scheme, tmp_path):
    def start(address, routes, env=None, **settings):
        config = write_config(tmp_path / "baton.toml", address, routes, scheme, **settings)
        return start_node("--config", config, env=env)

    return start


@pytest.fixture
def script():
    """A peer that the test plays by hand."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        yield listener


def read_until(connection, marker):
    heard = b""
    connection.settimeout(30)
    while marker not in heard:
        heard += (more := connection.recv(4096))
        assert more, heard
    return heard


def fill(api, queue, bodies):
    api.post(f"queues/{queue}/batch", {"messages": [{"body": body} for body in bodies]})


def bodies(api, queue):
    return [message["body"] for message in api.browse(queue)]


def failed_with(text):
    return lambda found: text in (found["lastError"] or {}).get("message", "")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('address = "stomp://me:hunter2@127.0.0.1:1"\nin.a.from = "/queue/a"', "[bridges.x]: expected an `address`"),
        ('address = 1\nin.a.from = "/queue/a"', 'baton.toml:2: expected an address as "HOST:PORT"'),
        ('address = "tcp://127.0.0.1:1?jms.password=hunter2"\nin.a.from = "/queue/a"', "without options after `?`"),
        ('address = ["tcp://127.0.0.1:1", "127.0.0.1:2"]\nin.a.from = "/queue/a"', "to be of one kind"),
        ('address = "tcp://127.0.0.1:1"\ntls = {}\nin.a.from = "/queue/a"', "with ssl:// for `tls`"),
        ('address = "tcp://127.0.0.1:1"\nout.a = {from = "a", to = "b"}', "expected /queue/NAME or /topic/NAME"),
        ('address = "127.0.0.1:1"', "expected a route"),
        ('address = "127.0.0.1:1"\npasscode = "hunter2"', "expected the place of a secret"),
        ('address = "127.0.0.1:1"\nwindow = 0\nin.a.from = "/queue/a"', "`window` from 1 to 1000"),
        ('address = "127.0.0.1:1"\nheart-beat = "soon"\nin.a.from = "/queue/a"', "in `heart-beat`, expected"),
        ('address = "127.0.0.1:1"\nin.a.form = "/queue/a"', "unknown field `form`"),
        ('address = "127.0.0.1:1"\nin.a.from = "/amq/queue/a"', "[bridges.x.in.a]: expected a `to`"),
        ('address = "127.0.0.1:1"\nin.a = {from = "/topic/a.>", to = "/topic/b.>"}', "in `to`, expected"),
        ('address = "127.0.0.1:1"\nout.a = {from = "/queue/a.*"}', "in `from`, expected"),
        ('address = "127.0.0.1:1"\nout.a = {from = "a", selector = "n >"}', "in `selector`"),
        ('address = "127.0.0.1:1"\nin.a = {from = "/queue/a", headers = {ack = "auto"}}', 'cannot have "ack"'),
    ],
)
def test_a_wrong_configuration_stops_the_start_and_says_where(tmp_path, text, complaint):
    (tmp_path / "baton.toml").write_text(f"[bridges.x]\n{text}\n")

    result = run_baton("serve", "--listen", "127.0.0.1:0", "--config", "baton.toml", cwd=tmp_path)

    assert result.returncode == 1
    assert complaint in result.stderr
    assert "hunter2" not in result.stderr


def test_the_manuals_example_runs_even_while_its_peer_is_down(start_node, peer, tmp_path):
    guide = (ROOT / "docs/guides/bridge-to-another-broker.md").read_text()
    example = re.search(r"```toml\n(.*?)```", guide, re.DOTALL)[1]
    (tmp_path / "baton.toml").write_text(re.sub(r"mq\d\.example\.com:61613", f"127.0.0.1:{peer.address[1]}", example))
    peer.kill()
    api = start_node("--config", tmp_path / "baton.toml", env={"ERP_PASSCODE": "hunter2"}).api

    for region in ["us", "eu"]:
        api.publish("shipped.today", region, **{"property.region": region})
    down = route(api, "shipments", failed_with("cannot connect to 127.0.0.1"))
    peer.start()

    assert (down["state"], down["address"]) == ("retrying", None)
    assert peer.node.api.take("ERP.SHIPMENTS")[0]["body"] == "eu"
    up = route(api, "shipments", lambda found: running(found) and found["counts"]["forwarded"] == 1)
    assert (up["direction"], up["from"], up["server"][:6]) == ("out", "/topic/shipped.>", "Baton/")


def test_the_login_goes_to_the_peer_and_nowhere_else(bridge, script):
    settings = {"login": "me", "passcode": {"env": "CODE"}, "virtual_host": "shop"}
    node = bridge(script.getsockname(), IN, env={"CODE": "hunter2", "BATON_LOG": "debug"}, **settings)

    with script.accept()[0] as connection:
        hello = read_until(connection, b"\0")
        connection.sendall(b"ERROR\nmessage:hunter2 is wrong\n\n\0")

    assert {b"login:me", b"passcode:hunter2", b"host:shop"} <= set(hello.splitlines())
    route(node.api, "a", failed_with("[secret] is wrong"))
    node.wait_for_log("is wrong")
    assert "hunter2" not in node.log


def test_unreadable_headers_neither_stop_a_route_nor_lose_a_message(bridge, script):
    api = bridge(script.getsockname(), IN).api

    with script.accept()[0] as connection:
        connection.sendall(b"CONNECTED\nversion:1.1\n\n\0")
        read_until(connection, b"SUBSCRIBE")
        for number, header in enumerate([b"correlation-id:\xff\0", b"priority:urgent", b"reply-to:/reply-queue/x"]):
            connection.sendall(b"MESSAGE\nsubscription:a\nmessage-id:%d\n%s\n\n%d\0" % (number, header, number))
        read_until(connection, b"ACK\nmessage-id:2\nsubscription:a\n")

    binary, foreign = api.browse("arrived")
    assert (binary["correlationId"], foreign["properties"]["originalReplyTo"]) == ("%FF%00", "/reply-queue/x")
    (dead,) = api.browse("DLQ.arrived")
    assert dead["properties"]["priority"] == "urgent"
    assert "`priority`" in dead["properties"]["deadLetterReason"]


def greet(connection, server):
    connection.sendall(b"CONNECTED\nversion:1.2\nserver:%s\n\n\0\n" % server)


@pytest.mark.parametrize(("option", "answer", "queue"), [(False, b"NACK", "DLQ.arrived"), (True, b"ACK", "arrived")])
def test_a_message_of_which_activemq_shows_no_body_is_not_consumed(bridge, script, option, answer, queue):
    api = bridge(script.getsockname(), {"in.a": IN["in.a"] | ({"allow-empty": True} if option else {})}).api

    with script.accept()[0] as connection:
        greet(connection, b"ActiveMQ/5.17.2")
        read_until(connection, b"SUBSCRIBE")
        connection.sendall(b"MESSAGE\nmessage-id:1\nack:1\nkind:map\n\n\0\n")
        assert b"\n%s\nid:1\n" % answer in b"\n" + read_until(connection, b"id:1\n")

    assert [message["properties"]["kind"] for message in api.browse(queue)] == ["map"]


def test_a_text_from_activemq_is_not_cut_at_a_nul(bridge, script):
    api = bridge(script.getsockname(), IN).api
    sent = ["a\0b", "c\0", "\0", "d\0\ne", "f"]

    with script.accept()[0] as connection:
        greet(connection, b"ActiveMQ/5.17.2")
        read_until(connection, b"SUBSCRIBE")
        head = b"MESSAGE\nack:%d\ncontent-type:text/plain\n\n"
        connection.sendall(b"".join(head % number + text.encode() + b"\0\n" for number, text in enumerate(sent)))
        read_until(connection, b"id:4\n")

    assert bodies(api, "arrived") == sent


def test_a_text_in_javas_own_utf_8_is_read_as_text(bridge, script):
    api = bridge(script.getsockname(), IN).api

    with script.accept()[0] as connection:
        greet(connection, b"ActiveMQ/5.17.2")
        connection.sendall(b"MESSAGE\nack:1\n\nGo \xed\xa0\xbd\xed\xba\x80\0\n")
        read_until(connection, b"id:1\n")

    assert bodies(api, "arrived") == ["Go 🚀"]


def test_a_message_is_set_aside_if_rabbitmq_hangs_up_for_its_size(bridge, relay):
    relay.poses_as, relay.hangs_up_on = b"RabbitMQ", b"too large"
    api = bridge(relay.address, OUT).api

    fill(api, "leaving", ["too large"])

    assert "max_frame_size" in route(api, "b", counted(deadLetters=1))["lastError"]["message"]
    assert bodies(api, "DLQ.leaving") == ["too large"]


def test_properties_that_would_instruct_rabbitmq_are_renamed(bridge, peer, relay):
    relay.poses_as = b"RabbitMQ"
    api = bridge(relay.address, OUT).api

    api.send("leaving", 1, **{"property.x-message-ttl": "5", "property.x-request-id": "r-1"})

    properties = peer.node.api.take("sent")[0]["properties"]
    assert {name for name in properties if "x-" in name} == {"original-x-message-ttl", "x-request-id"}


def test_nothing_is_sent_to_a_queue_that_rabbitmq_lacks(bridge, script):
    api = bridge(script.getsockname(), {"out.b": {"from": "leaving", "to": "/amq/queue/ordrs"}}).api
    fill(api, "leaving", ["kept"])

    with script.accept()[0] as sending:
        greet(sending, b"RabbitMQ/4.2.5")
        with script.accept()[0] as asking:
            greet(asking, b"RabbitMQ/4.2.5")
            assert b"destination:/amq/queue/ordrs" in read_until(asking, b"receipt:")
            asking.sendall(b"ERROR\nmessage:not_found\n\nNOT_FOUND - no queue 'ordrs' in vhost '/'\0\n")
        assert b"SEND" not in read_until(sending, b"DISCONNECT")

    route(api, "b", failed_with("cannot find /amq/queue/ordrs"))
    [failure] = eventually(lambda: api.get("nodes")["items"][0]["failures"])
    assert (failure["task"], failure["subject"]) == ("bridge", "erp.b")
    assert bodies(api, "leaving") == ["kept"]


def test_a_window_of_messages_is_sent_before_any_receipt_and_settled_only_by_one(bridge, script):
    api = bridge(script.getsockname(), OUT, window=3).api
    fill(api, "leaving", ["m1", "m2", "m3", "m4"])

    with script.accept()[0] as connection:
        connection.sendall(b"CONNECTED\nversion:1.2\n\n\0")
        receipts = re.findall(rb"\nreceipt:(.*)", read_until(connection, b"m3"))
        route(api, "b", lambda found: found["state"] == "blocked")
        assert (len(receipts), bodies(api, "leaving")) == (3, ["m1", "m2", "m3", "m4"])
        connection.sendall(b"RECEIPT\nreceipt-id:%s\n\n\0" % receipts[1])
        read_until(connection, b"m4")

    assert bodies(api, "leaving") == ["m1", "m3", "m4"]


@pytest.mark.parametrize("scheme", [STOMP, "ssl://"], ids=["stomp", "openwire"])
def test_tls_checks_both_sides_and_the_next_address_is_tried(bridge, peer, scheme, tmp_path):
    ours, foreign = trustme.CA(), trustme.CA()
    ours.cert_pem.write_to_path(tmp_path / "roots.pem")
    ours.issue_cert("bridge.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")

    def serving(authority):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        ours.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
        return Relay(peer.address_for(scheme), context)

    with serving(foreign) as untrusted, serving(ours) as trusted:
        tls = {"roots": "roots.pem", "certificate": "client.pem", "key": "client.pem"}
        api = bridge([untrusted.address, trusted.address], IN, tls=tls).api
        peer.node.api.send("there", "private")

        assert api.take("arrived")[0]["body"] == "private"
        assert untrusted.connections
        assert route(api, "a")["address"] == f"127.0.0.1:{trusted.address[1]}"


def test_a_peer_that_takes_nothing_makes_no_dead_letters(bridge, peer, relay):
    relay.hangs_up_on = b"SEND"
    node = bridge(relay.address, OUT)
    node.api.put("queues/leaving", {"maxDeliveries": 1})
    fill(node.api, "leaving", [1, 2, 3])

    eventually(lambda: relay.hang_ups > 8)
    node.stop()
    relay.hangs_up_on = None

    assert route(node.start().api, "b", counted(forwarded=3))["counts"]["deadLetters"] == 0
    assert bodies(peer.node.api, "sent") == [1, 2, 3]


@both_protocols
def test_messages_that_the_peer_refuses_without_a_word_are_set_aside(bridge, peer, relay):
    relay.hangs_up_on = b"poison"
    api = bridge(relay.address, OUT).api

    fill(api, "leaving", [1, "poison 1", "poison 2", 2, 3])

    route(api, "b", counted(forwarded=3, deadLetters=2))
    assert bodies(api, "DLQ.leaving") == ["poison 1", "poison 2"]
    assert list(dict.fromkeys(bodies(peer.node.api, "sent"))) == [1, 2, 3]
    relay.hangs_up_on = None
    api.post("queues/DLQ.leaving/resubmit")
    route(api, "b", counted(forwarded=5))


def test_a_failover_url_names_the_addresses_to_try(start_node, peer, tmp_path):
    with Relay(peer.openwire_address) as refusing:
        refusing.hangs_up_on = b"ActiveMQ"
        first = "tcp://{}:{}".format(*refusing.address)
        routes = 'in.a = {from = "/queue/there", to = "arrived"}'
        (tmp_path / "baton.toml").write_text(f'[bridges.x]\naddress = "failover:({first},{peer.openwire})"\n{routes}')
        api = start_node("--config", tmp_path / "baton.toml").api
        peer.node.api.send("there", "found")

        assert api.take("arrived")[0]["body"] == "found"
        assert refusing.hang_ups


@both_protocols
def test_a_message_that_is_replayed_on_the_peer_is_no_duplicate(bridge, peer, scheme):
    api, there = bridge(peer.address_for(scheme), IN).api, peer.node.api
    there.put("queues/there", {"journal": "1h"})
    there.send("there", "again")
    eventually(lambda: there.items("queues/there/journal"))

    there.post("queues/there/journal/replay")

    assert [message["body"] for message in api.take("arrived", 2)] == ["again", "again"]


@both_protocols
def test_a_second_node_takes_over_from_a_frozen_one_in_order(bridge, peer, scheme, relay):
    sent, there = list(range(300)), peer.node.api
    relay.swallows_after = dict.fromkeys(CONFIRMATIONS[scheme], 50)
    first = bridge(relay.address, IN | OUT, window=16, heart_beat="2s")
    holder = {route(first.api, name, running)["node"] for name in "ab"}
    second = bridge(peer.address_for(scheme), IN | OUT, window=16, heart_beat="2s")
    fill(there, "there", sent)
    fill(second.api, "leaving", sent)
    eventually(lambda: len(relay.swallowed) == 2)

    first.signal(signal.SIGSTOP)
    successor = {route(second.api, name, counted(forwarded=300))["node"] for name in "ab"}
    first.signal(signal.SIGCONT)
    first.stop()

    assert holder.isdisjoint(successor)
    assert bodies(second.api, "arrived") == sent
    assert list(dict.fromkeys(bodies(there, "sent"))) == sent
