"""The commands that talk to a server: what they print for people and for scripts, and their exit codes."""

import json
import socket
import subprocess

import pytest

from harness import BINARY, EXAMPLES, eventually, run_baton
from harness.node import environment
from harness.scenario import process
from harness.tls import Authority

FRAGILE = process(
    "fragile",
    """<receive operation="go" variable="n" createInstance="yes"/>
    <assign name="divide" variable="half">$n / $settings.divisor</assign><wait name="rest" for="1d"/>""",
)


@pytest.fixture
def baton(node):
    def run(*words, code=0, **options):
        done = run_baton(*words, env={"BATON_URL": node.url}, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout if code == 0 else done.stdout + done.stderr

    return run


def test_a_deployment_is_listed_and_its_errors_are_shown_on_their_lines(baton, tmp_path):
    assert baton("deploy", EXAMPLES / "reliable-delivery").split()[:4] == [
        "PROCESS",
        "VERSION",
        "invoice-delivery",
        "1",
    ]
    assert len(json.loads(baton("deploy", EXAMPLES / "reliable-delivery", "--json"))["processes"]) == 3
    assert "invoice-intake" in baton("processes")

    broken = tmp_path / 'é "1".xml'
    broken.write_text(FRAGILE.replace("$n /", "$m /"))
    assert f"{broken}:2:" in baton("deploy", broken, code=1)
    assert [one["name"] for one in json.loads(baton("processes", "--json"))["items"] if "frag" in one["name"]] == []


def test_a_message_goes_to_an_operation_and_its_reply_or_refusal_comes_back(baton, tmp_path):
    baton("deploy", EXAMPLES / "order.xml", EXAMPLES / "quote.xml")
    (tmp_path / "cart.json").write_text('{"customer": "Ada", "items": [{"price": 1, "quantity": 2}]}', "utf-8-sig")

    assert json.loads(baton("send", "quote/quote", f"@{tmp_path}/cart.json")) == {"customer": "Ada", "total": 7}
    assert baton("send", "order/pay", "-", input='{"orderId": 1}').startswith("Holding")
    assert json.loads(baton("send", "order/place", '{"orderId": 2}', "--json"))["outcome"] == "started"
    assert "duplicate" in baton("send", "order/place", '{"orderId": 2}', code=1)
    assert "$cart.items" in baton("send", "quote/quote", "{}", code=1)
    assert 'did you mean "order"' in baton("send", "ordr/place", "{}", code=3)
    assert "expected PROCESS/OPERATION" in baton("send", "order", code=2)
    baton("send", "/queue/nobody", "anyone?", "--wait", "50ms", code=4)


def test_messages_pass_through_a_queue_whole_and_are_acknowledged_once_printed(baton, api, node):
    queue = "a b/ü?#"
    fields = ["--correlation-id", "c&1", "--property", "a b=c=d", "--idempotency-key", "once"]
    for _ in range(2):
        baton("send", f"/queue/{queue}", '{"price": 10.10,\n "id": 12345678901234567890}', *fields)
    baton("send", f"/queue/{queue}", "\x1b[2Jplain")
    api.send(queue, b"\xff\x00")
    assert "\\u{1b}[2Jplain" in baton("queues", "browse", queue)

    [line] = baton("receive", queue, "--json").splitlines()
    assert '"price": 10.10' in line
    assert (json.loads(line)["correlationId"], json.loads(line)["properties"]) == ("c&1", {"a b": "c=d"})
    rest = subprocess.run(
        [BINARY, "receive", queue, "--max", "9", "--url", node.url], env=environment(), capture_output=True
    )
    assert rest.stdout == b"\x1b[2Jplain\n\xff\x00"
    assert baton("queues").splitlines()[1].split()[-5:] == ["0", "0", "3", "3", "0"]
    baton("receive", queue, code=4)

    api.send(queue, "unprinted")
    with open("/dev/full", "w") as full:
        failed = subprocess.run(
            [BINARY, "receive", queue, "--url", node.url], env=environment(), stdout=full, stderr=full
        )
    assert (failed.returncode, len(api.browse(queue))) == (1, 1)


def test_dead_letters_are_browsed_and_resubmitted_and_purging_needs_a_yes(baton, api):
    api.put("queues/q", {"maxDeliveries": 1})
    api.send("q", "poison")
    api.nack("q", *api.receive("q"))
    assert "it reached maxDeliveries" in baton("queues", "browse", "DLQ.q")
    assert baton("queues", "resubmit", "DLQ.q") == "Resubmitted 1\n"
    assert ["maxDeliveries", "1"] in [line.split() for line in baton("queues", "show", "q").splitlines()]
    assert "--yes" in baton("queues", "purge", "q", code=2)
    assert baton("queues", "purge", "q", "--yes") == "Deleted 1\n"


def test_instances_are_found_shown_retried_migrated_and_terminated(baton, api):
    api.deploy(FRAGILE)
    ids = [api.call("fragile", "go", number)["instanceId"] for number in range(4)]
    listed = json.loads(baton("instances", "list", "--status", "incident", "--limit", "3", "--json"))
    assert ([one["id"] for one in listed["items"]], bool(listed["next"])) == (ids[:0:-1], True)
    assert "expressionFailed at divide" in baton("instances", "show", ids[0])
    assert "an incident again" in baton("instances", "retry", ids[0], code=1)

    api.put("settings/divisor", 2)
    assert "a timer at" in baton("instances", "retry", ids[0], "--reason", "repaired")
    assert baton("instances", "retry", "--process", "fragile") == "3 succeeded, 0 skipped, 0 failed\n"

    api.deploy(FRAGILE.replace('<wait name="rest" for="1d"/>', ""))
    assert "Obstacle" in baton("instances", "migrate", ids[0], "--to", "2", "--dry-run", code=1)
    assert "0 succeeded, 0 skipped, 2 failed" in baton("instances", "migrate", *ids[:2], "--to", "2", code=1)
    api.deploy(FRAGILE.replace("rest", "pause"))
    assert "rest -> pause" in baton("instances", "migrate", ids[0], "--to", "3", "--map", "rest=pause")

    assert "--yes" in baton("instances", "terminate", "--process", "fragile", code=2)
    baton("instances", "terminate", code=2)
    assert json.loads(baton("instances", "terminate", "--process", "fragile", "--yes", "--json"))["succeeded"] == 4
    baton("instances", "show", ids[0][:-4] + "0000", code=3)


def test_a_schedule_is_changed_paused_and_run(baton, api):
    api.deploy(EXAMPLES / "nightly-report.xml")
    assert "0 4 * * *" in baton("schedules", "set", "nightly-report", "--cron", "0 4 * * *")
    assert "paused" in baton("schedules", "pause", "nightly-report")
    assert "paused" not in baton("schedules", "resume", "nightly-report")
    baton("schedules", "run", "nightly-report")
    eventually(lambda: api.instances(status="completed"))
    assert baton("schedules").splitlines()[1].split()[-1] == "1"


def test_a_missing_token_and_an_absent_server_have_their_own_exit_codes(baton, guarded):
    assert "BATON_TOKEN" in baton("queues", code=6)
    baton("queues", "--token", guarded.admin.token)
    baton("send", "/queue/q", "x", "--token", guarded.holder("eve", "viewer").token, code=6)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert "start `baton serve`" in baton("queues", "--url", f"http://127.0.0.1:{unheard.getsockname()[1]}", code=5)


def test_the_client_speaks_tls_and_shows_its_certificate(start_node, tmp_path):
    authority = Authority(tmp_path)
    server, user = authority.issue("127.0.0.1"), authority.issue("ann")
    url = start_node("--tls-cert", server.certificate, "--tls-key", server.key, "--tls-client-ca", authority.roots).url
    trusting = ["queues", "--url", url, "--ca-cert", authority.roots]

    assert run_baton(*trusting).returncode == 5
    assert run_baton(*trusting, "--client-cert", user.certificate, "--client-key", user.key).returncode == 0


def test_bash_completes_commands():
    script = 'eval "$("$0" completions bash)"; COMP_WORDS=(baton instances mig); COMP_CWORD=2'
    script += "; _baton baton mig instances; echo $COMPREPLY"
    assert subprocess.run(["bash", "-c", script, BINARY], capture_output=True, text=True).stdout == "migrate\n"
