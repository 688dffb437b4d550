"""Tokens and roles, on every route and protocol."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import websocket
import zeep

from harness import EXAMPLES, eventually, run_baton
from harness.desk import FILES
from harness.messaging import encode

ROLES = ["viewer", "sender", "operator", "admin"]
OPEN = {
    "POST /webhooks/{name}",
    "GET /",
    "GET /health/live",
    "GET /health/ready",
    "GET /openapi.json",
    "POST /session",
    "DELETE /session",
}
FOR_ALL = {"GET /session", "GET /soap/{process}/{partnerLink}"}
MESSAGING = re.compile(
    r"POST /(queues|topics|temp-queues)/\{name\}/(messages|batch|request|receive|ack|nack)|POST /soap/.*"
    r"|(GET|POST) /processes/\{name\}/operations/.*|GET /replies/.*|(PUT|DELETE) /subscriptions/.*"
)
ADMINISTRATION = re.compile(
    r"POST /deployments|\w+ /tokens.*|POST /processes/.*/(retire|reinstate)|PUT /retention|(PUT|DELETE) /libraries/.*"
)
ECHO = """<process name="echo" xmlns="urn:baton:process">
  <receive operation="ask" variable="body" headers="head" createInstance="yes"/>
  <reply operation="ask"><body>$head</body></reply>
  <wait for="1h"/>
</process>"""


def test_every_route_refuses_no_token_and_each_role_that_its_document_leaves_out(guarded):
    api, unguarded = guarded.node.api, set()
    holders = {role: guarded.holder(role, role) for role in ROLES}

    def status(client, method, path):
        # An unknown parameter ends each request as soon as it is let in, so nothing waits or changes.
        return client.request(method, re.sub(r"\{\w+\}", "x", path), unknown="").status_code

    for path, item in api.get("/openapi.json")["paths"].items():
        for method, operation in ((method.upper(), one) for method, one in item.items()):
            route = f"{method} {path.removeprefix('/api/v1')}"
            if operation["security"] == []:
                unguarded.add(route)
                continue
            assert status(api, method, path) == 401, route
            assert {"401", "403"} <= operation["responses"].keys() or path.startswith("/soap/"), route
            statuses = {role: status(holder, method, path) for role, holder in holders.items()}
            admitted = [role for role in ROLES if statuses[role] not in (401, 403)]
            assert admitted == (operation["security"][0]["bearer"] or ROLES), route
            if route in FOR_ALL:
                assert admitted == ROLES, route
            elif MESSAGING.fullmatch(route):
                assert admitted == ["sender", "operator", "admin"], route
            elif ADMINISTRATION.fullmatch(route):
                assert admitted == ["admin"], route
            else:
                assert "sender" not in admitted, route
                assert method == "GET" or "viewer" not in admitted, route
    assert unguarded == OPEN
    assert api.request("GET", "/health/ready").status_code == 200
    assert api.request("GET", "no-such-route").status_code == 401
    assert holders["viewer"].request("PUT", "processes").status_code == 405


def test_a_token_is_taken_as_bearer_or_as_a_password_and_nothing_else_is(guarded):
    url, token = f"{guarded.node.url}/api/v1/processes", guarded.admin.token

    assert httpx.get(url, auth=("anyone", token), trust_env=False).status_code == 200
    assert httpx.get(url, headers={"authorization": f"bearer  {token}"}, trust_env=False).status_code == 200
    for wrong in (f"Bearer {token[:-1]}", "Bearer", token, "Basic !", f"Digest {token}", b"Bearer \xff"):
        refused = httpx.get(url, headers={"authorization": wrong}, trust_env=False)
        assert (refused.status_code, refused.headers["www-authenticate"]) == (401, 'Bearer realm="Baton"')
        assert token[:-1] not in refused.text


def test_a_soap_client_is_asked_for_a_password_at_either_address(guarded):
    guarded.admin.deploy_files(FILES)
    tokens = {"desk": ["sender", "Desk"], "viewer": ["viewer"], "other": ["sender", "shop"]}
    tokens = {name: guarded.holder(name, *terms).token for name, terms in tokens.items()}

    for path in ("/soap/Desk/guest", "/legacy/front%20desk"):
        url = guarded.node.url + path
        refused = httpx.post(url, content="<a/>", trust_env=False)
        assert (refused.status_code, "Fault" in refused.text) == (401, True)
        assert refused.headers["www-authenticate"].startswith("Basic")
        assert httpx.get(f"{url}?wsdl", trust_env=False).status_code == 401
        assert httpx.get(f"{url}?wsdl", auth=("", tokens["other"]), trust_env=False).status_code == 403
        for name in ("viewer", "other"):
            assert httpx.post(url, content="<a/>", auth=("", tokens[name]), trust_env=False).status_code == 403
        transport = zeep.Transport()
        transport.session.trust_env, transport.session.auth = False, ("desk", tokens["desk"])
        assert zeep.Client(f"{url}?wsdl", transport=transport).service.greet("Ann") == "Hello Ann"


def test_messages_and_history_have_the_tokens_name_and_never_its_secret(guarded, clients, database):
    guarded.admin.deploy(ECHO)
    ann = guarded.holder("ann", "operator")
    answer = ann.try_call("echo", "ask", {}, headers={"cookie": f"baton_session={ann.token}", "sender": "bo"})
    instance = answer.headers["baton-instance-id"]
    ann.post(f"instances/{instance}/suspend", headers={"baton-operator": "bo"})
    ann.send("q", 1, **{"property.JMSXUserID": "bo"})
    stomp = clients.wire(guarded.node.stomp, {"login": "bo", "passcode": ann.token})
    stomp.send("/queue/q", "2", JMSXUserID="bo", passcode=ann.token)

    history, messages = ann.history(instance), ann.items("queues/q/messages", selector="JMSXUserID = 'ann'")
    assert answer.json()["sender"] == "ann"
    assert [event["operator"] for event in history if event["type"] == "operated"] == ["ann"]
    assert [message["sender"] for message in messages] == ["ann", "ann"]
    stored = str(database.query("select tokens::text from baton.tokens"))
    everything = (
        answer.text + json.dumps([history, messages, guarded.admin.items("tokens")]) + guarded.node.log + stored
    )
    assert ann.token.removeprefix("baton_") not in everything


def test_one_idempotency_key_is_another_for_each_token_and_so_is_its_reply(guarded):
    guarded.admin.deploy(ECHO)
    guarded.admin.deploy(ECHO.replace("echo", "slow").replace("<reply", '<wait for="1h"/><reply'))
    ann, bo = guarded.holder("ann", "sender"), guarded.holder("bo", "sender")
    same = {"headers": {"idempotency-key": "k"}}

    assert [one.call("echo", "ask", {}, **same)["sender"] for one in (ann, bo, ann)] == ["ann", "bo", "ann"]
    assert len(guarded.admin.instances()) == 2
    first, second, again = (one.send("q", 1, **same)["messageId"] for one in (ann, bo, ann))
    assert first == again != second

    pending = ann.try_call("slow", "ask", {}, wait="0s")
    where = pending.headers["location"]
    assert [one.request("GET", where).status_code for one in (ann, bo)] == [202, 404]
    guarded.admin.act(pending.json()["instanceId"], "fire-timer")
    assert [one.request("GET", where).status_code for one in (ann, bo, guarded.admin)] == [200, 404, 200]


def test_stomp_takes_the_token_as_its_passcode_over_tcp_and_websocket(guarded, clients):
    node, sender, viewer = guarded.node, guarded.holder("s", "sender"), guarded.holder("v", "viewer")

    for headers in ({}, {"passcode": "admin"}, {"passcode": sender.token + "0"}, {"login": sender.token}):
        wire = clients.wire(node.stomp, connects=False)
        wire.write("CONNECT", headers)
        assert "passcode" in wire.refusal().text
    for url in ("ws://{}:{}".format(*node.stomp), node.url.replace("http", "ws") + "/stomp"):
        for headers, answer in (({}, "ERROR"), ({"passcode": sender.token}, "CONNECTED")):
            page = websocket.create_connection(url, timeout=30, http_no_proxy=["*"])
            page.send(encode("CONNECT", headers))
            assert page.recv().startswith(answer)
            page.close()
    clients.stomp(node.stomp, headers={"passcode": sender.token}).send("/queue/q", "hello")
    browser = clients.wire(node.stomp, {"passcode": viewer.token})
    browser.subscribe("/queue/q", browser="true")
    assert browser.next().text == "hello"
    for command in ("SEND", "SUBSCRIBE", "UNSUBSCRIBE"):
        wire = clients.wire(node.stomp, {"passcode": viewer.token})
        wire.write(command, {"destination": "/queue/q", "id": "1", "activemq.subscriptionName": "q"})
        assert "has the role viewer" in wire.refusal().text


def test_revoking_ends_all_that_a_token_has_open_on_another_node(guarded, start_node, clients):
    other = start_node()
    ann = guarded.holding(guarded.holder("ann", "operator").token, other)
    ann.send("held", 1)
    stomp = clients.wire(other.stomp, {"passcode": ann.token})
    stomp.subscribe("/queue/held", ack="client")
    stomp.next()
    events = httpx.stream("GET", f"{other.url}/api/v1/events", auth=("", ann.token), timeout=30, trust_env=False)
    with events as stream, ThreadPoolExecutor() as pool:
        polling = pool.submit(ann.request, "POST", "queues/empty/receive", wait="50s")
        eventually(lambda: ann.get("queues/empty/consumers")["items"])

        guarded.revoke("ann")

        assert "revoked" in stomp.refusal().text
        assert b"changed" in stream.read()
        assert polling.result(timeout=30).status_code == 401
    assert ann.request("GET", "processes").status_code == 401
    assert [message["body"] for message in guarded.admin.take("held")] == [1]


@pytest.mark.parametrize("listens", [True, False])
def test_the_first_token_closes_a_server_and_revoking_the_last_does_not_open_it(node, database, clients, listens):
    stomp = clients.wire(node.stomp, {"login": "admin", "passcode": "admin"})
    assert node.api.get("session") == {"open": True, "name": None, "role": "admin", "patterns": []}

    if listens:
        made = run_baton("token", "create", "root", "--role", "admin", env={"DATABASE_URL": database.url})
        assert re.fullmatch(r"baton_[0-9a-f]{64}\n", made.stdout), made.stderr
        assert "stays closed" in run_baton("token", "revoke", "root", "--database-url", database.url).stderr
    else:
        # No notification is sent, as when one is lost.
        database.query(
            """with added as (insert into baton.tokens values (sha256(''), 'old', 'admin', '{}', now(), now()))
               update baton.access set generation = generation + 1 returning 1"""
        )

    assert "expected a token" in stomp.refusal().text
    assert node.api.request("GET", "processes").status_code == 401
    assert node.restart().api.request("GET", "processes").status_code == 401


def test_an_admin_makes_lists_and_revokes_tokens_and_is_told_of_mistakes(guarded):
    admin, old = guarded.admin, guarded.holder("shop", "sender", "shop.*")

    listed = [(one["name"], one["role"], one["patterns"]) for one in admin.items("tokens", limit=1)]
    assert listed == [("root", "admin", []), ("shop", "sender", ["shop.*"])]
    assert admin.request("POST", "tokens", {"name": "shop", "role": "admin"}).status_code == 409
    mistakes = [{"name": name} for name in ("", "a b", "a\0", "webhook:a", "x" * 101, old.token)]
    for mistake in [*mistakes, {"role": "boss"}, {"patterns": []}, {"patterns": ["a.>"]}, {"patterns": ["\0"]}]:
        assert admin.request("POST", "tokens", {"name": "new", "role": "viewer", **mistake}).status_code == 422, mistake
    guarded.revoke("shop")
    assert admin.request("DELETE", "tokens/shop").status_code == 404
    assert guarded.holder("shop", "sender").get("session")["name"] == "shop"
    assert old.request("GET", "session").status_code == 401


def test_the_command_works_on_an_embedded_database_whether_or_not_it_runs(new_node):
    node = new_node()

    def token(*args):
        return run_baton("token", *args, cwd=node.folder)

    assert "there is no database" in token("list").stderr
    first = token("create", "root", "--role", "admin", "--if-first").stdout.strip()
    node.start()
    second = token("create", "shop", "--role", "sender", "--pattern", "shop.*", "--pattern", "queue:a").stdout.strip()

    def session(secret):
        return node.api.request("GET", "session", headers={"authorization": f"Bearer {secret}"})

    assert session(first).json()["role"] == "admin"
    assert session(second).json()["patterns"] == ["shop.*", "queue:a"]
    again = token("create", "root", "--role", "admin", "--if-first")
    assert (again.returncode, again.stdout) == (0, "")
    assert token("revoke", "shop").returncode == 0
    eventually(lambda: session(second).status_code == 401)
    assert re.search(
        r"^root +admin +\S+ +- +-\nshop +sender +\S+ +20\S+ +shop\.\* queue:a$", token("list").stdout, re.M
    )
    node.stop()


def test_a_pattern_of_an_unknown_kind_is_refused_and_one_that_is_stored_still_works(guarded, database):
    for pattern in ("proces:order", "Queue:a", "operation:order/pay"):
        refused = guarded.admin.request("POST", "tokens", {"name": "shop", "role": "sender", "patterns": [pattern]})
        assert (refused.status_code, "before the colon" in refused.text) == (422, True), pattern
    shop = guarded.holder("shop", "sender", "queue:client:prices")
    database.query("update baton.tokens set patterns = '{client:prices}' where name = 'shop'")

    guarded.node.restart()

    assert shop.send("client:prices", 1)
    assert shop.request("POST", "queues/other/messages", 1).status_code == 403


def test_bench_and_demo_take_a_token(guarded):
    node, token = guarded.node, guarded.admin.token
    guarded.admin.deploy(EXAMPLES / "order.xml")
    bench = ["bench", "queue", "--url", node.url, "--stomp", "{}:{}".format(*node.stomp), "--clients", "1"]
    demo = ["demo", "--url", node.url, "--duration", "100ms"]

    assert "--token" in run_baton(*demo).stderr
    assert run_baton(*demo, env={"BATON_TOKEN": token}).returncode == 0
    measured = run_baton(*bench, "--warmup", "0s", "--duration", "2s", "--token", token)
    assert measured.returncode == 0, measured.stderr
    assert token not in run_baton("demo", "--help", env={"BATON_TOKEN": token}).stdout
