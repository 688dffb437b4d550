"""Baton finds the primary, stays off standbys, and acknowledges only what a synchronous standby has."""

import pytest

from harness import Postgres, eventually
from harness.scenario import in_background, take_bodies, together

HERE = "from pg_stat_activity where datname = current_database()"


def wait_for_standby(database, names):
    database.query(f"alter system set synchronous_standby_names = '{names}'")
    database.query("select pg_reload_conf()")


def send(api, body):
    return api.request("POST", "queues/letters/messages", body, headers={"Idempotency-Key": str(body)})


def send_until_accepted(api, body):
    eventually(lambda: send(api, body), lambda response: response.status_code == 202, timeout=60)


@pytest.mark.parametrize(
    ("cut", "setting"),
    [("pg_terminate_backend", "on"), ("pg_cancel_backend", "on"), ("pg_cancel_backend", "local")],
    ids=["terminated", "cancelled with a warning", "though the database says not to wait"],
)
def test_a_commit_that_the_standby_lacks_is_in_doubt_and_so_is_its_repeat(
    private_postgres, database, start_node, cut, setting
):
    database.query(f"alter database {database.name} set synchronous_commit = {setting}")
    # The warning must be heard whatever is logged.
    api = start_node(env={"BATON_LOG": "error"}).api
    wait_for_standby(database, "absent")
    # The heartbeat's waits are only cancelled, so that the node goes on taking requests.
    end_waits = f"""select case when query like '%COMMIT' then {cut}(pid) else pg_cancel_backend(pid) end
                    {HERE} and wait_event = 'SyncRep'"""
    eventually(lambda: database.query(end_waits))

    def change_setting():
        return api.request("PUT", "settings/limit", {"value": 5}, headers={"Idempotency-Key": "1"})

    def in_doubt(request):
        sending = in_background(request)
        with database.connect() as connection:
            eventually(lambda: connection.execute(end_waits) and sending.done())
        return sending.result().status_code == 503 and "may or may not have taken effect" in sending.result().text

    for request in [lambda: send(api, "dear all"), change_setting]:
        assert [in_doubt(request), in_doubt(request)] == [True, True]

    wait_for_standby(database, "")
    send_until_accepted(api, "dear all")
    assert take_bodies(api, "letters") == ["dear all"]


def test_a_url_with_several_hosts_follows_the_primary_and_loses_nothing(private_postgres, database, new_node):
    with Postgres(follows=private_postgres) as standby:
        wait_for_standby(database, "*")
        primary = f"127.0.0.1:{private_postgres.port}"
        url = database.url.replace(primary, f"127.0.0.1:{standby.port},{primary}")
        node = new_node("--database-url", f"{url}?target_session_attrs=read-write").start()
        assert send(node.api, 1).status_code == 202

        standby.stop()
        assert send(node.api, 2).status_code == 503
        node.wait_for_log("commits are waiting for a synchronous standby")
        assert node.api.request("GET", "/health/ready").status_code == 503
        standby.start()
        send_until_accepted(node.api, 2)

        private_postgres.crash()
        standby.promote()
        send_until_accepted(node.api, 3)
        assert take_bodies(node.api, "letters", 3) == [1, 2, 3]


def test_no_pooled_connection_stays_on_a_standby(private_postgres, database, proxy, new_node):
    api = new_node("--database-url", proxy.url).start().api
    with Postgres(follows=private_postgres) as standby:
        proxy.lead_to(standby.port, private_postgres.port)
        database.query(f"select pg_terminate_backend(pid) {HERE} and application_name = 'baton'")
        together(lambda n: send_until_accepted(api, n), range(20))
        together(lambda _: api.request("GET", "instances"), range(40))
        proxy.lead_to(private_postgres.port)
        eventually(lambda: api.request("GET", "/health/ready").is_success)

        sent = together(lambda n: send(api, n), range(20, 60), threads=8)
        taken = together(lambda _: api.request("POST", "queues/letters/receive", ack="auto"), range(60), threads=8)

        assert {response.status_code for response in sent} == {202}
        assert {response.status_code for response in taken} == {200}
