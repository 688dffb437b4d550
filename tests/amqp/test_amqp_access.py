"""Tokens, patterns and TLS on the AMQP port."""

from contextlib import closing

import pytest
from proton import ConnectionException, Message, SSLDomain
from proton.reactor import Copy
from proton.utils import ConnectionClosed, LinkDetached

from harness.amqp import AMQP_HEADER, AMQP_PORT, bodies
from harness.tls import Authority
from harness.tokens import Guarded


@pytest.fixture
def guarded(amqp_node):
    with closing(Guarded(amqp_node)) as guarded:
        yield guarded


@pytest.fixture
def holder(guarded, proton):
    def connect(name, role, *patterns):
        return proton(guarded.node, user="anyone", password=guarded.holder(name, role, *patterns).token)

    return connect


def denied(attach):
    with pytest.raises(LinkDetached) as raised:
        attach()
    return raised.value.condition == "amqp:unauthorized-access"


@pytest.mark.parametrize(
    "login", [{"allowed_mechs": "ANONYMOUS"}, {"user": "guest", "password": "guest"}, {"sasl_enabled": False}], ids=str
)
def test_an_open_node_takes_any_login(amqp_node, proton, login):
    client = proton(amqp_node, **login)

    assert client.rest(client.receiver("q"), "q") == []


def test_a_guarded_node_needs_a_token_as_the_password(guarded, proton):
    for password in ("guest", guarded.admin.token[:-1] + "?"):
        with pytest.raises(ConnectionException, match="unauthorized-access"):
            proton(guarded.node, user="root", password=password)
    for login in ({"allowed_mechs": "ANONYMOUS"}, {"sasl_enabled": False}):
        with pytest.raises(ConnectionClosed, match=r"unauthorized-access.*expected a token"):
            proton(guarded.node, **login).wait(lambda: False)


def test_a_token_reaches_only_its_patterns(holder):
    client = holder("shop", "sender", "queue:shop.*")

    assert denied(lambda: client.create_sender("bank.in"))
    assert denied(lambda: client.receiver("bank.in"))
    assert denied(lambda: client.receiver("topic://>"))
    assert client.rejection(None, Message(address="bank.in")).name == "amqp:unauthorized-access"
    assert client.rejection("shop.in", Message(reply_to="bank.in")).name == "amqp:unauthorized-access"
    assert client.rest(client.receiver("shop.in"), "shop.in") == []


def test_a_viewer_may_only_browse(guarded, holder):
    guarded.admin.send("q", "a")
    client = holder("audit", "viewer")

    assert denied(lambda: client.create_sender("q"))
    assert denied(lambda: client.receiver("q"))
    assert denied(lambda: client.receiver(None, dynamic=True))
    assert bodies(client.take(client.receiver("q", Copy()))) == ["a"]


def test_nobody_can_send_in_the_name_of_another(holder):
    client = holder("shop", "sender")

    client.send("q", "a", user_id=b"root", properties={"JMSXUserID": "root"})

    [message] = client.take(client.receiver("q"))
    assert (message.user_id, message.properties) == (b"shop", {})


def test_revoking_a_token_closes_its_connections(guarded, holder):
    (client := holder("shop", "sender")).sync()

    guarded.revoke("shop")

    with pytest.raises(ConnectionClosed, match="revoked"):
        client.wait(lambda: False)


def test_amqp_is_served_over_tls_and_a_client_without_it_is_told_so(start_node, proton, amqp_wire, tmp_path):
    identity = (authority := Authority(tmp_path)).issue("localhost")
    node = start_node(*AMQP_PORT, "--tls-cert", identity.certificate, "--tls-key", identity.key)
    (domain := SSLDomain(SSLDomain.MODE_CLIENT)).set_trusted_ca_db(str(authority.roots))
    domain.set_peer_authentication(SSLDomain.VERIFY_PEER_NAME)

    client = proton(node, ssl_domain=domain, sni="localhost")
    client.send("q", long := "x" * 500_000)
    (plain := amqp_wire(node, opens=False)).socket.sendall(AMQP_HEADER)

    assert bodies(client.take(client.receiver("q"))) == [long]
    assert plain.input.read(8) == AMQP_HEADER
    assert "expected TLS" in plain.refusal()[1]
