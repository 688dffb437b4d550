"""A node gives up its connections to a database that has vanished without closing them, and needs no restart."""

import pytest

from harness import EXAMPLES, eventually
from harness.scenario import in_background

WAITING = "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"


@pytest.mark.parametrize("resets", [False, True], ids=["the old address is dead", "a new server has the address"])
def test_work_that_waits_on_a_vanished_server_goes_on_with_the_next(
    private_postgres, database, proxy, new_node, resets
):
    api = new_node("--database-url", proxy.url, "--workers", "1", "--connections", "1").start().api
    api.deploy(EXAMPLES / "order.xml")
    api.call("order", "place", {"orderId": 1})

    def pay():
        return api.try_call("order", "pay", {"orderId": 1}, headers={"Idempotency-Key": "1"})

    # The node's only worker and its only connection for queries both wait for an answer that never comes.
    with database.connect() as connection, connection.transaction():
        connection.execute("lock table baton.history")
        [instance] = api.instances()
        waiters = [in_background(pay), in_background(api.request, "GET", f"instances/{instance['id']}/history")]
        eventually(lambda: len(database.query(WAITING)) >= 2)
        proxy.vanish(resets=resets)
        if resets:
            proxy.go_down()
    if resets:
        private_postgres.restart()
        proxy.come_up()
    assert {waiter.result().status_code for waiter in waiters} <= {202, 503}
    eventually(pay, lambda response: response.status_code == 202)
    eventually(lambda: api.request("GET", "/health/ready").is_success)
    assert api.instance(instance["id"])["status"] == "completed"
    assert api.items("processes/order/messages") == []
