"""A background task that keeps failing shows in the log, the metrics and the console, and holds up no other."""

import threading

from playwright.sync_api import expect

from harness import Reply, eventually
from harness.monitoring import Scrape, failures
from harness.scenario import process
from harness.tls import Authority

NAP = process("nap", '<receive operation="go" createInstance="yes"/><wait for="3s"/>')


def refuse(database, change, table, each="statement"):
    """As PostgreSQL does when a table lacks what a publication needs. Gives what repairs it."""
    database.query("""
        create or replace function refuse() returns trigger language plpgsql
        as $$ begin raise object_not_in_prerequisite_state using message = '<b>not today</b>'; end $$""")
    database.query(f"create trigger refuse before {change} on baton.{table} for each {each} execute function refuse()")
    return lambda: database.query(f"drop trigger refuse on baton.{table}")


def test_a_lasting_failure_shows_in_the_log_a_metric_and_the_console_until_it_ends(database, node, api, console_of):
    repair = refuse(database, "delete", "counter_deltas")
    api.send("q", "counted")

    node.wait_for_log(r'ERROR.*failing for \d+ s.*not today.*task="counters"')
    assert Scrape(api)("failing_tasks") == 1
    assert Scrape(api)("task_failing_seconds", task="counters") > 4
    console = console_of(node)
    console.open("/")
    expect(console.main.get_by_role("alert")).to_contain_text("counters")
    expect(console.main.get_by_role("alert")).to_contain_text("<b>not today</b>")
    assert api.request("GET", "/health/ready").status_code == 200

    repair()
    node.wait_for_log(r'has recovered.*task="counters"')
    assert Scrape(api)("failing_tasks") == 0
    expect(console.main.get_by_role("alert")).to_have_count(0)


def test_a_failing_lane_shows_on_every_node_and_its_work_waits(database, api, start_node):
    other = start_node().api
    api.deploy(NAP)
    repair = refuse(database, "update", "instances", "row")
    instance = api.call("nap", "go")["instanceId"]

    found = eventually(lambda: failures(other), lambda found: len(found) == 2, timeout=60)

    assert [(one["task"], one["subject"], "not today" in one["cause"]) for one in found] == [("timers", None, True)] * 2
    repair()
    api.wait_for_status(instance)


def test_requests_that_keep_failing_show_too(database, api):
    refuse(database, "insert", "messages")

    def send_and_look():
        assert api.request("POST", "queues/q/messages", "refused").status_code == 503
        return [failure["task"] for failure in failures(api)]

    assert eventually(send_and_look) == ["broker"]


def test_renewed_tls_files_that_do_not_fit_show_until_they_do(start_node, tmp_path):
    authority = Authority(tmp_path)
    identity = authority.issue("127.0.0.1")
    node = start_node("--tls-cert", identity.certificate, "--tls-key", identity.key)

    identity.key.write_text("")
    node.wait_for_log(r'ERROR.*failing for.*task="certificates"')
    authority.issue("127.0.0.1", into=identity)
    node.wait_for_log(r'has recovered.*task="certificates"')


def test_a_dead_node_is_taken_over_while_other_chores_fail_or_wait(database, node, start_node, partner):
    url = partner.on("/slow", Reply("done", after=(answer := threading.Event())))
    node.api.deploy(
        process("caller", f'<receive operation="go" createInstance="yes"/><invoke url="{url}" timeout="5m"/>')
    )
    refuse(database, "delete", "journal")
    with database.connect() as connection, connection.transaction():
        connection.execute("lock table baton.counter_totals in share mode")
        instance = node.api.call("caller", "go")["instanceId"]
        partner.wait_for("/slow")
        node.kill()
        answer.set()

        api = start_node().api

        api.wait_for_status(instance)
        eventually(lambda: [one for one in failures(api) if one["task"] == "retention"])
