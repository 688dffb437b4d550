"""`/metrics`, read with Prometheus's own parser, and the log in JSON."""

import json
import re
import threading

from harness import EXAMPLES, ROOT, Reply, eventually, run_baton
from harness.monitoring import Scrape
from harness.scenario import process


def test_metrics_follow_instances_timers_calls_and_connections(node, api, partner, clients):
    release = threading.Event()
    url = partner.on("/ship", Reply(status=500, after=release))
    api.deploy(EXAMPLES / "order.xml")
    api.deploy(process("ship", f'<receive queue="ship" createInstance="yes"/><wait for="50ms"/><invoke url="{url}"/>'))
    for order in range(3):
        api.call("order", "place", {"orderId": order})
    for order in (0, "unknown"):
        api.call("order", "pay", {"orderId": order})
    clients.wire(node.stomp).send("/queue/ship", "parcel")
    partner.wait_for("/ship")
    assert Scrape(api)("calls_in_flight") == 1
    release.set()

    eventually(lambda: Scrape(api), lambda it: it("incidents", process="ship") > it("calls_in_flight"))
    found = Scrape(api)

    assert [found("instances", process="order", status=it) for it in ("running", "completed", "faulted")] == [2, 1, 0]
    assert [found("instance_events_total", process="order", event=it) for it in ("started", "completed")] == [3, 1]
    assert (found("incidents", process="order"), found("held_messages"), found("database_up")) == (0, 1, 1)
    assert found("turn_inputs_sum", lane="requests") == found("turn_duration_seconds_count", lane="requests") == 6
    assert found("turn_inputs_count", lane="queue") == found("turn_inputs_count", lane="broker") == 1
    assert found("timer_lag_seconds_count") == found("call_duration_seconds_count", outcome="5xx") == 1
    assert [found("connections", port="http"), found("connections", port="stomp")] == [1, 1]
    manual = (ROOT / "docs/reference/metrics.md").read_text()
    assert [name for name in re.findall(r"^# TYPE (\S+)", found.text, re.MULTILINE) if f"`{name}" not in manual] == []


def test_a_queue_shows_its_depth_and_the_age_of_its_oldest_ready_message(api):
    api.send("q", "later", delay="1h")
    api.send("q", "old", priority=0)
    age = eventually(lambda: Scrape(api)("queue_oldest_age_seconds", queue="q"), lambda age: age > 0.5)
    api.send("q", "urgent", priority=9)
    assert Scrape(api)("queue_oldest_age_seconds", queue="q") >= age

    urgent, _ = api.receive("q", max=2)
    api.ack("q", urgent)

    found = Scrape(api)
    assert [found(f"queue_{name}", queue="q") for name in ("depth", "leased", "oldest_age_seconds")] == [2, 1, 0]
    assert [found("queue_messages_total", queue="q", event=event) for event in ("in", "consumed")] == [3, 1]


def test_only_the_deepest_thousand_queues_have_series(node, api, clients):
    client = clients.wire(node.stomp)
    for first in range(0, 1024, 16):
        client.write("SEND", {"destination": ",".join(f"/queue/q{first + n}" for n in range(16))})
    client.send("/queue/q999", "one more")

    found = Scrape(api)

    assert (len(found.all("queue_depth")), found("queue_depth", queue="q999")) == (1000, 2)
    assert (found("queues"), found("queued_messages")) == (1024, 1025)


def test_a_node_without_its_database_still_has_its_own_metrics(private_postgres, api):
    api.send("q", "hello")
    private_postgres.crash()

    found = Scrape(api)

    assert (found("database_up"), found.all("queue_depth"), found("turn_inputs_sum", lane="broker")) == (0, [], 1)


def test_json_lines_name_the_instance(start_node):
    node, trace = start_node("--log-format", "json"), "4bf92f3577b34da6a3ce929d0e0e4736"
    steps = '<log>$text</log><assign name="divide" variable="x">1 / $text</assign>'
    node.api.deploy(process("noisy", f'<receive operation="go" variable="text" createInstance="yes"/>{steps}'))

    started = node.api.call("noisy", "go", 'a "line"\nmore', headers={"traceparent": f"00-{trace}-{'1' * 16}-01"})

    node.wait_for_log("has an incident")
    lines = [json.loads(line) for line in node.log.splitlines() if not re.match("(STOMP|Baton) is ", line)]
    logged, incident = (line for line in lines if line.get("instance") == started["instanceId"])
    assert logged.items() >= {"level": "INFO", "process": "noisy", "text": 'a "line"\nmore', "trace_id": trace}.items()
    assert incident.items() >= {"level": "WARN", "fault": "expressionFailed", "trace_id": trace}.items()
    assert "divide" in incident["activity"]


def test_a_failed_start_is_reported_in_json_too(tmp_path, database):
    (tmp_path / "broken.xml").write_text(process("broken", "<asign/>"))
    flags = ["--listen", "127.0.0.1:0", "--database-url", database.url, "--deploy", tmp_path]

    served = run_baton("serve", *flags, env={"BATON_LOG_FORMAT": "json"})

    *_, diagnostics, last = (json.loads(line) for line in served.stderr.splitlines())
    assert (served.returncode, last["level"]) == (1, "ERROR")
    assert "asign" in diagnostics["message"]
