"""A signature in place of a token, on one target."""

import base64
import hmac
import json
import time

import pytest

from harness import run_baton
from harness.tokens import Guarded

OLD, NEW = b"the old key of the bank", b"the new key of the bank"
SECRETS = {"OLD": "whsec_" + base64.b64encode(OLD).decode(), "NEW": base64.b64encode(NEW).decode(), "HUB": "s3cret!"}
CONFIG = """
[webhooks.bank]
secrets = [{ env = "NEW" }, { env = "OLD" }]
process = "echo"
operation = "ask"

[webhooks.news]
secrets = [{ env = "NEW" }]
topic = "news"
tolerance = "1h"

[webhooks.hub]
scheme = "hmac-sha256"
secrets = [{ env = "HUB" }]
queue = "pushes"

[webhooks.store]
scheme = "hmac-sha256"
secrets = [{ env = "HUB" }]
signature-header = "X-Store-Hmac"
queue = "pushes"
"""
ECHO = """<process name="echo" xmlns="urn:baton:process">
  <receive operation="ask" variable="body" headers="head" createInstance="yes"/>
  <reply operation="ask"><body>{body: $body, head: $head}</body></reply>
</process>"""
BODY = '{ "payer": "Zoë" }'.encode()


@pytest.fixture
def hooked(start_node, tmp_path):
    (tmp_path / "baton.toml").write_text(CONFIG)
    guarded = Guarded(start_node("--config", tmp_path / "baton.toml", env=SECRETS))
    yield guarded
    guarded.close()


def signed(key, message_id="m1", age=0):
    sent = str(int(time.time()) - age)
    signature = base64.b64encode(hmac.digest(key, f"{message_id}.{sent}.".encode() + BODY, "sha256")).decode()
    return {"webhook-id": message_id, "webhook-timestamp": sent, "webhook-signature": f"v1,{signature}"}


def deliver(hooked, name, headers, body=BODY, **query):
    headers = {"content-type": "application/json", "host": "hooks.example", **headers}
    return hooked.node.api.request("POST", f"/webhooks/{name}", body, headers=headers, **query)


def test_a_webhook_whose_process_is_not_deployed_is_warned_of(hooked):
    assert 'The webhook bank answers 404 for now, since there is no process named "echo"' in hooked.node.log


def test_a_standard_webhook_takes_effect_once_under_any_of_its_secrets(hooked):
    hooked.admin.deploy(ECHO)
    both = signed(OLD, "m2")
    both["webhook-signature"] = f"v1,AAAA v1a,other {both['webhook-signature']}"

    first, again, second = (deliver(hooked, "bank", headers) for headers in (signed(NEW), signed(OLD, age=60), both))

    assert first.json()["body"] == {"payer": "Zoë"}
    assert first.json()["head"]["sender"] == "webhook:bank"
    assert first.json()["head"]["http"].keys() & both.keys() == {"webhook-id", "webhook-timestamp"}
    assert first.json() == again.json() != second.json()
    assert len(hooked.admin.instances()) == 2


def test_what_is_unsigned_altered_or_stale_is_refused_and_nothing_is_stored(hooked):
    hooked.admin.put("subscriptions/reader", {"topic": "news"})
    good = signed(NEW)
    altered = [{"webhook-id": "m2"}, {"webhook-timestamp": str(int(good["webhook-timestamp"]) + 1)}]
    altered += [{name: value} for name in good for value in ("", "x", "v1,", "9" * 30, b"\xff")]
    bad = [{}, signed(OLD), signed(NEW, age=4000), signed(NEW, age=-4000), *({**good, **one} for one in altered)]

    for headers in bad:
        assert deliver(hooked, "news", headers).status_code == 401, headers
    assert deliver(hooked, "news", good, BODY + b" ").status_code == 401
    assert deliver(hooked, "news", {"authorization": f"Bearer {hooked.admin.token}"}).status_code == 401
    assert deliver(hooked, "bank", signed(NEW, age=400)).status_code == 401
    assert deliver(hooked, "news", good, replyTo="elsewhere").status_code == 400
    assert deliver(hooked, "other", good).status_code == 404
    assert hooked.node.api.request("POST", "topics/news/messages", BODY, headers=good).status_code == 401

    stored = deliver(hooked, "news", signed(NEW, age=400)).json()
    assert [message["id"] for message in hooked.admin.browse("reader")] == [stored["messageId"]]


def test_a_plain_hmac_header_is_taken_as_github_and_others_send_it(hooked):
    digest = hmac.digest(b"s3cret!", BODY, "sha256")
    github = {"x-hub-signature-256": f"sha256={digest.hex()}", "x-github-delivery": "d1", "x-github-event": "push"}

    assert deliver(hooked, "hub", github).json() == deliver(hooked, "hub", github).json()
    assert deliver(hooked, "hub", github, b"{}").status_code == 401
    assert deliver(hooked, "store", github).status_code == 401
    for wrong in ("sha256=", f"sha256={digest.hex()[:-2]}", "sha256=" + "é" * 32):
        assert deliver(hooked, "hub", {"x-hub-signature-256": wrong.encode()}).status_code == 401
    for spelling in (base64.b64encode(digest).decode(), digest.hex().upper()):
        assert deliver(hooked, "store", {"x-store-hmac": spelling}).status_code == 202

    messages = hooked.admin.browse("pushes")
    assert [(one["sender"], one["type"]) for one in messages] == [
        ("webhook:hub", "push"),
        *[("webhook:store", None)] * 2,
    ]
    assert messages[0]["body"] == json.loads(BODY)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('secrets = [{ env = "NEW" }]', "expected one target"),
        ('queue = "q"\nsecrets = []', "at least one secret"),
        ('queue = "q"\nsecrets = ["s3cret!"]', "the place of a secret"),
        ('queue = "q"\nsecrets = "s3cret!"', "expected a sequence"),
        ('queue = "q"\nsecrets = [{ env = "HUB" }]', "in base64"),
        ('queue = "q"\nsecrets = [{ env = "NEW" }]\ntolerance = "0s"', "above zero"),
        ('queue = "q"\nsecrets = [{ env = "NEW" }]\nid-header = "x"', "hmac-sha256"),
    ],
)
def test_a_mistake_in_the_configuration_stops_the_start(tmp_path, table, cause):
    (tmp_path / "baton.toml").write_text(f"[webhooks.a]\n{table}\n")

    ended = run_baton("serve", "--config", "baton.toml", "--listen", "127.0.0.1:0", env=SECRETS, cwd=tmp_path)

    assert ended.returncode == 1
    assert "baton.toml:" in ended.stderr
    assert cause in ended.stderr
    assert "s3cret" not in ended.stderr
