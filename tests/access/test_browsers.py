"""What protects the server from other sites' pages, and how a browser signs in."""

from contextlib import closing

import httpx
import pytest
import websocket

from harness import eventually
from harness.tls import Authority


def status(node, method="GET", path="processes", **headers):
    """Without the cookies that a client would remember."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    url = node.url + (path if path.startswith("/") else f"/api/v1/{path}")
    return httpx.request(method, url, headers=headers, trust_env=False, verify=False).status_code


def sign_in(node, token, **headers):
    return httpx.post(f"{node.url}/api/v1/session", json={"token": token}, headers=headers, trust_env=False)


def cookie_of(response):
    return response.headers["set-cookie"].partition(";")[0]


def test_an_open_server_refuses_foreign_origins_and_hosts(node):
    for origin in ("https://other.example", "null", "http://127.0.0.1:1", f"{node.url}.other.example"):
        assert status(node, "POST", "queues/q/messages", origin=origin) == 403, origin
    assert status(node, "POST", "queues/q/messages", origin="http://other.example", host="other.example") == 403
    assert status(node, sec_fetch_site="cross-site") == 403
    assert status(node, path="queues/q") == 404

    assert status(node, origin=node.url, sec_fetch_site="same-origin") == 200
    assert status(node, host="localhost:1", origin="http://localhost:1") == 200
    assert status(node, path="/health/ready", host="other.example") == 200
    assert status(node, path="/", sec_fetch_site="cross-site") == 200
    for url in ("ws://{}:{}".format(*node.stomp), node.url.replace("http", "ws") + "/stomp"):
        with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
            websocket.create_connection(url, host="other.example", origin="http://other.example", http_no_proxy=["*"])


def test_an_origin_or_a_proxys_host_can_be_allowed(start_node):
    node = start_node("--allow-origin", "https://Shop.example/", env={"BATON_SERVER_NAME": "a.example,baton.example"})
    shop = {"origin": "https://shop.example"}

    assert status(node, host="baton.example", origin="https://baton.example") == 401
    assert status(node, origin="https://baton.example") == 200
    assert status(node, origin="http://shop.example") == status(node, host="shop.example") == 403
    assert node.api.request("GET", "processes", headers=shop).headers["access-control-allow-origin"] == shop["origin"]
    asks = {"access-control-request-method": "PUT", "access-control-request-headers": "authorization"}
    allowed = node.api.request("OPTIONS", "queues/q", headers={**shop, **asks}).headers
    assert (allowed["access-control-allow-methods"], allowed["access-control-allow-headers"]) == (
        "PUT",
        "authorization",
    )


@pytest.mark.parametrize(
    "mark",
    [
        {"forwarded": "for=192.0.2.7"},
        {"via": "1.1 edge"},
        *(
            {name: "192.0.2.7"}
            for name in ["x-forwarded-for", "x-real-ip", "x-original-forwarded-for", "fly-client-ip"]
        ),
    ],
    ids=lambda mark: next(iter(mark)),
)
def test_a_request_through_a_proxy_needs_a_token_even_on_an_open_server(node, mark):
    for method, path in [("GET", "processes"), ("POST", "tokens"), ("POST", "/soap/Desk/guest")]:
        refused = node.api.request(method, path, headers=mark)
        assert (refused.status_code, "through a proxy" in refused.text) == (401, True), path
    for url in ("ws://{}:{}".format(*node.stomp), node.url.replace("http", "ws") + "/stomp"):
        with closing(websocket.create_connection(url, header=mark, timeout=30, http_no_proxy=["*"])) as page:
            page.send("CONNECT\naccept-version:1.2\npasscode:guest\n\n\0")
            assert "through a proxy" in page.recv()
    assert node.api.request("GET", "/health/ready", headers=mark).status_code == 200

    token = node.api.post("tokens", {"name": "ann", "role": "viewer"})["token"]
    assert node.api.request("GET", "processes", headers=mark | {"authorization": f"Bearer {token}"}).status_code == 200


def test_anonymous_callers_can_be_allowed_beside_tokens(guarded, start_node):
    node = start_node("--allow-anonymous")

    assert (status(node), status(guarded.node)) == (200, 401)
    assert status(node, host="other.example") == status(node, origin="https://other.example") == 403
    assert guarded.holding(guarded.admin.token, node).get("session")["name"] == "root"
    assert status(node, authorization=f"Bearer {guarded.admin.token}0") == 401


def test_a_session_stands_for_its_token_on_every_node_until_it_is_ended(guarded, start_node, database):
    node, other, token = guarded.node, start_node(), guarded.holder("ann", "viewer", "shop*").token
    assert sign_in(node, token + "0").status_code == status(node, path="session") == 401

    signed = sign_in(node, token, origin=node.url)
    cookie, later, latest = cookie_of(signed), cookie_of(sign_in(node, token)), cookie_of(sign_in(node, token))

    assert signed.json() == {"open": False, "name": "ann", "role": "viewer", "patterns": ["shop*"]}
    assert signed.headers["set-cookie"].endswith("; HttpOnly; SameSite=Strict")
    assert sign_in(node, token, **{"x-forwarded-proto": "https"}).headers["set-cookie"].endswith("; Secure")
    assert token not in cookie
    seen = other.api.request("GET", "session", headers={"cookie": f"theme=dark; {cookie}"})
    assert (seen.json(), seen.headers["content-security-policy"]) == (signed.json(), "sandbox")
    assert status(node, "POST", "queues/shop/messages", cookie=cookie) == 403
    assert status(node, authorization="Bearer " + cookie.partition("=")[2]) == 401

    assert "Max-Age=0" in node.api.request("DELETE", "session", headers={"cookie": cookie}).headers["set-cookie"]
    assert (status(node, cookie=cookie), status(node, cookie=later)) == (401, 200)
    eventually(lambda: status(other, cookie=cookie) == 401)
    expire = "update baton.token_sessions set expires_at = now() where hash = sha256(%s) returning 1"
    database.query(expire, later.partition("=")[2].encode())
    eventually(lambda: status(node, cookie=later) == 401)
    assert status(node, cookie=latest) == 200
    guarded.revoke("ann")
    assert status(node, cookie=latest) == 401


def test_a_cookie_works_only_for_the_servers_own_pages(guarded, start_node):
    node, lax = guarded.node, start_node("--allow-origin", "*")
    cookie = cookie_of(sign_in(node, guarded.admin.token))

    assert status(node, "POST", "queues/q/messages", cookie=cookie, origin=node.url) == 202
    assert status(node, "POST", "queues/q/messages", cookie=cookie, origin="http://127.0.0.1:1") == 403
    assert status(lax, "POST", "queues/q/messages", cookie=cookie, origin="http://127.0.0.1:1") == 401
    assert status(node, cookie=cookie, sec_fetch_site="same-site") == 403
    assert status(node, "DELETE", "session", cookie=cookie, origin="https://other.example") == 403
    assert sign_in(node, guarded.admin.token, origin="https://other.example").status_code == 403
    assert guarded.admin.queue("q")["counts"]["in"] == 1


def test_the_cookie_is_secure_under_tls(guarded, start_node, tmp_path):
    authority = Authority(tmp_path / "authority")
    identity = authority.issue("127.0.0.1")
    node = start_node("--tls-cert", identity.certificate, "--tls-key", identity.key)

    assert (
        node.api.request("POST", "session", {"token": guarded.admin.token}).headers["set-cookie"].endswith("; Secure")
    )
