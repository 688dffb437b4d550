"""Migrating an instance between versions, with all that surrounds it in the database."""

import threading

from harness import Reply, eventually

KEY = '<correlation set="id" key=".body.id"/>'
PAY = f'<receive name="pay" operation="pay" variable="payment">{KEY}</receive>'
CANCEL = f'<receive name="cancel" operation="cancel">{KEY}</receive>'


def process(content):
    return f"""<process name="p" xmlns="urn:baton:process">
      <receive operation="start" variable="input" createInstance="yes">
        <correlation set="id" key=".body.id" initiate="yes"/></receive>{content}</process>"""


def start(api, key=1):
    return api.call("p", "start", {"id": key})["instanceId"]


def live_counts(database):
    query = "select version, sum(amount) from baton.counters where kind = 'process' and counter = 'running' group by 1"
    return {version: count for version, count in database.query(query) if count}


def test_history_reads_in_the_terms_of_the_version_that_wrote_it(api, database):
    api.deploy(process(f'<assign name="first" variable="a">1</assign>{PAY}'))
    instance, _ = start(api, 1), start(api, 2)
    api.deploy(process(f'<assign variable="z">0</assign><empty/>{PAY}<assign name="last" variable="a">$a + 1</assign>'))

    migrated = api.post(f"instances/{instance}/migrate", {"version": 2}, headers={"Baton-Operator": "alice"})
    assert (migrated["version"], live_counts(database)) == (2, {1: 1, 2: 1})
    api.call("p", "pay", {"id": 1})
    assert api.wait_for_status(instance)["variables"]["a"] == 2

    history = api.items(f"instances/{instance}/history", limit=3)
    assigned = [(it["version"], it["activity"], it["value"]) for it in history if it.get("variable") == "a"]
    assert assigned == [(1, "first", 1), (2, "last", 2)]
    operated, moved = (it for it in history if it["type"] in ("operated", "migrated"))
    assert (operated["action"], operated["operator"], moved["from"], moved["to"]) == ("migrate", "alice", 1, 2)


def test_a_dry_run_and_a_failed_migration_change_nothing(api):
    api.deploy(process(PAY))
    instance = start(api)
    api.deploy(process(PAY.replace('name="pay"', 'name="settle"')))
    before = api.instance(instance), api.history(instance)

    [obstacle] = api.act(instance, "migrate", {"version": 2, "dryRun": True})["plan"]["obstacles"]
    refused = api.request("POST", f"instances/{instance}/migrate", {"version": 2})
    assert (refused.status_code, refused.json()["obstacles"]) == (409, [obstacle])
    mapped = {"version": 2, "mapping": {"pay": "settle"}}
    plan = api.act(instance, "migrate", {**mapped, "dryRun": True})["plan"]
    assert ("pay", "settle", "mapping") in [(it["from"], it["to"], it["matchedBy"]) for it in plan["activities"]]
    assert api.request("POST", f"instances/{instance}/migrate", {"version": 3}).status_code == 422
    api.post("processes/p/versions/2/retire")
    assert api.request("POST", f"instances/{instance}/migrate", mapped).status_code == 409
    assert (api.instance(instance), api.history(instance)) == before

    api.post("processes/p/versions/2/reinstate")
    assert api.act(instance, "migrate", mapped)["waitingFor"][0]["activity"] == "settle"


def test_a_call_in_flight_a_timer_an_open_request_and_the_inbox_are_kept(api, partner):
    answer = threading.Event()
    url = partner.on("/quote", Reply({"price": 7}, after=answer))
    work = f'<flow><invoke url="{url}" variable="quote"/><wait for="1h"/></flow>{PAY}'
    api.deploy(process(work + '<reply operation="start"><body>"old"</body></reply>'))
    pending = api.try_call("p", "start", {"id": 1}, wait="0s")
    instance = api.call("p", "pay", {"id": 1, "sum": 5})["instanceId"]
    partner.wait_for("/quote")
    [due] = [wait["due"] for wait in api.instance(instance)["waitingFor"] if wait["type"] == "timer"]

    api.deploy(process(f'<empty/>{work}<reply operation="start"><body>[$quote.price, $payment.sum]</body></reply>'))
    api.act(instance, "migrate", {"version": 2})
    answer.set()
    api.act(instance, "fire-timer", {"due": due})
    api.wait_for_status(instance)
    assert (api.get(pending.headers["location"]), len(partner.requests())) == ([7, 5], 1)


def test_a_held_message_is_taken_by_a_handler_that_the_target_adds(api):
    api.deploy(process(PAY))
    instance = start(api)
    api.deploy(process(f'<eventHandlers><onEvent operation="cancel">{KEY}<exit/></onEvent></eventHandlers>{PAY}'))
    assert api.call("p", "cancel", {"id": 1})["outcome"] == "held"
    assert api.act(instance, "migrate", {"version": 2})["status"] == "terminated"


def test_migrating_back_revives_a_spent_version_and_rekeys_held_messages(api, database, start_node):
    other = start_node().api
    api.deploy(process(PAY.replace(".body.id", ".body.ref") + CANCEL))
    api.deploy(process(PAY + CANCEL))
    instance = start(api)
    assert database.query("select version from baton.process_versions where active") == [(2,)]
    assert api.call("p", "pay", {"id": "unknown", "ref": 1})["outcome"] == "held"

    assert api.act(instance, "migrate", {"version": 1})["waitingFor"][0]["activity"] == "cancel"
    assert other.call("p", "cancel", {"id": 1})["instanceId"] == instance
    assert api.instance(start(other, 2))["version"] == 2
    eventually(lambda: database.query("select version from baton.process_versions where active") == [(2,)])


def test_a_migration_that_was_planned_for_another_version_is_refused(api):
    api.deploy(process(PAY))
    moved, other = start(api, 1), start(api, 2)
    for rest in (1, 2):
        api.deploy(process(PAY + "<empty/>" * rest))
    api.act(moved, "migrate", {"from": 1, "version": 2})

    refused = api.request("POST", f"instances/{moved}/migrate", {"from": 1, "version": 3})
    assert (refused.status_code, "found one that runs version 2" in refused.text) == (409, True)
    job = api.post("jobs", {"action": "migrate", "from": 1, "version": 3}, process="p")
    job = eventually(lambda: api.get(f"jobs/{job['id']}"), lambda found: found["status"] == "completed")
    assert [failure["instanceId"] for failure in job["failures"]] == [moved]
    assert [api.instance(one)["version"] for one in (moved, other)] == [2, 3]
