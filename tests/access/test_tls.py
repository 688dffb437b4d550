"""TLS on both ports, and towards PostgreSQL."""

import socket
import ssl

import httpx
import pytest
import websocket

from harness import eventually, run_baton
from harness.desk import FILES
from harness.messaging import encode
from harness.tls import Authority


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "ours")


@pytest.fixture
def stranger(tmp_path):
    return Authority(tmp_path / "theirs")


def flags(identity):
    return "--tls-cert", identity.certificate, "--tls-key", identity.key


def get(url, context):
    return httpx.get(url, verify=context, trust_env=False, timeout=30)


def test_http_and_stomp_are_served_over_tls(start_node, authority, clients):
    node, context = start_node(*flags(authority.issue("127.0.0.1"))), authority.context()
    node.api.deploy_zip(FILES)
    large = "0123456789" * 300_000

    assert node.url.startswith("https://")
    assert f'location="{node.url}/soap/Desk/guest"' in get(f"{node.url}/soap/Desk/guest?wsdl", context).text
    client = clients.wire(node.stomp, tls=context)
    client.subscribe("/queue/q")
    client.send("/queue/q", large, {"content-length": len(large)})
    assert client.next().text == large
    for url in (node.url.replace("https", "wss") + "/stomp", "wss://{}:{}".format(*node.stomp)):
        page = websocket.create_connection(url, sslopt={"context": context}, timeout=30, http_no_proxy=["*"])
        page.send(encode("CONNECT"))
        assert page.recv().startswith("CONNECTED")
        page.close()

    node.stop()
    assert "stopping" in client.refusal()["message"]
    assert "unanswered" not in node.log


def test_a_client_without_tls_is_told_so(start_node, authority, clients):
    node = start_node(*flags(authority.issue("127.0.0.1")))
    plain = node.url.replace("https", "http")

    refused = httpx.post(f"{plain}/api/v1/queues/q/messages", content="1", trust_env=False)
    assert (refused.status_code, "use https://" in refused.json()["detail"]) == (400, True)
    assert get(f"{plain}/health/live", False).status_code == 200
    client = clients.wire(node.stomp, connects=False)
    client.write("CONNECT")
    assert "expected TLS" in client.refusal()["message"]
    assert node.api.items("queues") == []


def test_only_clients_with_a_certificate_from_the_authority_get_in(start_node, authority, stranger, clients):
    node = start_node(*flags(authority.issue("127.0.0.1")), env={"BATON_TLS_CLIENT_CA": str(authority.roots)})

    known = authority.context(authority.issue("shop"))
    assert get(f"{node.url}/health/ready", known).status_code == 200
    clients.wire(node.stomp, tls=known).send("/queue/q", "hello")
    for context in (authority.context(), authority.context(stranger.issue("shop"))):
        with pytest.raises(httpx.TransportError):
            get(f"{node.url}/health/ready", context)
        with pytest.raises((OSError, AssertionError), match=r"(?i)alert|EOF|reset|pipe|connection closed"):
            clients.wire(node.stomp, tls=context)


def test_a_renewed_certificate_is_picked_up_and_a_broken_one_is_not(start_node, authority, stranger, clients):
    identity = authority.issue("127.0.0.1")
    node = start_node(*flags(identity))
    early = clients.wire(node.stomp, tls=authority.context())

    identity.certificate.write_bytes(stranger.issue("127.0.0.1").certificate.read_bytes())
    node.wait_for_log("Keeping the TLS files as they were: expected the key of")
    assert get(f"{node.url}/health/ready", authority.context()).status_code == 200

    stranger.issue("127.0.0.1", into=identity)
    eventually(lambda: get(f"{node.url}/health/ready", stranger.context()), tolerate=httpx.ConnectError)
    clients.wire(node.stomp, tls=stranger.context()).send("/queue/q", "new")
    with pytest.raises(ssl.SSLCertVerificationError):
        clients.wire(node.stomp, tls=authority.context())
    early.send("/queue/q", "old")


def test_unusable_files_stop_the_start_before_anything_is_created(tmp_path, authority):
    one, other = authority.issue("one"), authority.issue("other")
    for given, words in [
        (["--tls-cert", one.certificate], "--tls-key"),
        (["--tls-client-ca", authority.roots], "--tls-cert"),
        (["--tls-cert", one.certificate, "--tls-key", other.key], "expected the key of"),
        (["--tls-cert", one.key, "--tls-key", one.key], "expected PEM certificates"),
        (["--tls-cert", one.certificate, "--tls-key", "missing.key"], "missing.key"),
    ]:
        served = run_baton("serve", "--listen", "127.0.0.1:0", *given, cwd=tmp_path)
        assert (served.returncode != 0, words in served.stderr) == (True, True), served.stderr
    assert not (tmp_path / "baton-data").exists()


def test_a_stalled_tls_handshake_is_cut_off(start_node, authority):
    node = start_node(*flags(authority.issue("127.0.0.1")), "--handshake-timeout", "300ms")

    with socket.create_connection(node.stomp, timeout=30) as stalled:
        stalled.sendall(b"\x16\x03\x01")
        assert stalled.recv(1) == b""


def test_postgresql_is_verified_and_takes_a_client_certificate(private_postgres, new_node, authority, stranger):
    name = private_postgres.create_database().name
    server, client = authority.issue("127.0.0.1"), authority.issue("baton")
    private_postgres.demand_certificates(server.certificate, server.key, authority.roots)
    shown = f"sslcert={client.certificate}&sslkey={client.key}"

    def url(host, roots, more):
        return f"postgres://baton@{host}:{private_postgres.port}/{name}?sslmode=verify-full&sslrootcert={roots}&{more}"

    for wrong, words in [
        (url("127.0.0.1", stranger.roots, shown), "invalid peer certificate"),
        (url("localhost", authority.roots, shown), "not valid for name"),
        (url("127.0.0.1", authority.roots, ""), "requires a valid client certificate"),
    ]:
        served = run_baton("serve", "--listen", "127.0.0.1:0", "--database-url", wrong)
        assert (served.returncode, words in served.stderr) == (1, True), served.stderr

    node = new_node("--database-url", url("127.0.0.1", authority.roots, shown)).start()
    node.api.send("q", "before")

    stranger.issue("baton", into=client)
    private_postgres.demand_certificates(server.certificate, server.key, stranger.roots)
    # PostgreSQL has restarted, so any request may get a 503 until the node has replaced its connections.
    eventually(lambda: node.api.send("q", "after", headers={"idempotency-key": "1"}), tolerate=AssertionError)
    stored = eventually(lambda: node.api.browse("q"), tolerate=AssertionError)
    assert [message["body"] for message in stored] == ["before", "after"]
