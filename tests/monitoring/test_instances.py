"""Finding instances, counting them by activity and by cause, and reading big ones."""

import pytest

from harness import EXAMPLES, eventually


def process(name, body):
    key = '<correlation set="k" key=".body.mark" initiate="yes"/>'
    start = f'<receive operation="go" variable="input" createInstance="yes">{key}</receive>'
    return f'<process name="{name}" xmlns="urn:baton:process">{start}{body}</process>'


def receive(name):
    return f'<receive name="{name}" operation="{name}"><correlation set="k" key=".body.mark"/></receive>'


def ids(instances):
    return [instance["id"] for instance in instances]


def start(api, name, mark=1):
    return api.call(name, "go", {"mark": mark})["instanceId"]


def place(api, key, **fields):
    return api.call("order", "place", {"orderId": key, **fields})["instanceId"]


def figures(api, name, **query):
    return {item["activityId"]: item for item in api.get(f"processes/{name}/activities", **query)["items"]}


@pytest.fixture
def api(api):
    api.deploy(EXAMPLES / "order.xml")
    api.deploy(EXAMPLES / "quote.xml")
    return api


def test_instances_are_counted_and_listed_at_their_activity_per_version(api):
    paid, suspended, waiting = (place(api, key) for key in (1, 2, 3))
    api.deploy((EXAMPLES / "order.xml").read_text().replace("<pick>", '<empty/><pick name="await">'))
    newer = place(api, 4)
    api.call("order", "pay", {"orderId": 1})
    api.act(suspended, "suspend")
    [old_pick], [new_pick] = (api.instance(one)["activityIds"] for one in (waiting, newer))

    old = eventually(lambda: figures(api, "order", version=1)[old_pick], lambda pick: pick["stays"] == 1)
    assert (old["waiting"], old["suspended"], old["incidents"], old["runs"]) == (1, 1, 0, 3)
    assert old["totalMs"] == old["meanMs"] == old["maxMs"] > 0
    assert figures(api, "order")[new_pick]["waiting"] == 1
    assert ids(api.instances(process="order", version=1, activity=old_pick)) == [waiting, suspended]
    assert ids(api.instances(process="order", activity="await")) == [newer]
    assert ids(api.instances(process="order", version=1)) == [waiting, suspended, paid]
    assert api.request("GET", "processes/order/activities", version=3).status_code == 404
    assert api.request("GET", "instances", activity="await").status_code == 422


@pytest.mark.parametrize("width", [2, 5])
def test_an_instance_counts_at_each_of_its_parallel_waits(api, width):
    waits = "".join(receive(f"r{n}") for n in range(width))
    api.deploy(process("wide", f"<flow>{waits}</flow>"))
    first, second = start(api, "wide", 1), start(api, "wide", 2)
    nodes = api.instance(first)["activityIds"]
    api.call("wide", "r0", {"mark": 1})

    assert [figures(api, "wide")[node]["waiting"] for node in nodes] == [1] + [2] * (width - 1)
    assert ids(api.instances(process="wide", activity="r0")) == [second]
    assert ids(api.instances(process="wide", activity="r1", limit=1)) == [second, first]
    for instance in (first, second):
        api.act(instance, "terminate")
    assert not any(item["waiting"] for item in figures(api, "wide").values())


def test_each_round_of_a_loop_is_a_stay_of_its_own(api):
    api.deploy(process("loop", '<forEach in="[1, 2, 3]" variable="n"><wait name="nap" for="100ms"/></forEach>'))
    instance = api.wait_for_status(start(api, "loop"))["id"]
    [nap] = {event["activityId"] for event in api.history(instance) if event.get("activity") == "nap"}
    found = eventually(lambda: figures(api, "loop").get(nap), lambda found: found and found["stays"] == 3)
    assert found["runs"] == 3
    assert found["meanMs"] >= 100


def test_incidents_are_grouped_by_cause_until_they_are_repaired(api):
    empty = [api.try_call("quote", "quote", {}).json()["instanceId"] for _ in range(3)]
    api.try_call("quote", "quote", {"items": [{"price": "1", "quantity": 1}]})

    common, rare = api.items("incidents", limit=1)
    assert (common["process"], common["fault"], common["count"], rare["count"]) == ("quote", "expressionFailed", 3, 1)
    assert common["instanceId"] == empty[-1]
    assert common["message"] == api.instance(empty[-1])["fault"]["message"]
    assert common["activity"] == "assign at line 4"
    assert ids(api.instances(process="quote", activity=common["activityId"], fault=common["fault"])) == empty[::-1]
    assert api.instances(fault="timeout") == api.items("incidents", process="order") == []
    assert figures(api, "quote")[common["activityId"]]["incidents"] == 3

    api.patch(f"instances/{empty[0]}/variables", {"cart": {"items": []}})
    api.act(empty[0], "terminate")
    assert [cause["count"] for cause in api.items("incidents")] == [2, 1]


def test_filters_combine_and_page_without_gaps(api):
    orders = [place(api, f"K{n}", customer={"name": "Zoë" if n % 3 else "Al"}) for n in range(12)]
    for n in range(0, 12, 2):
        api.call("order", "pay", {"orderId": f"K{n}"})
    everything = api.instances(limit=5)
    assert ids(everything) == ids(api.instances(process="order", limit=5)) == orders[::-1]

    assert ids(api.instances(id=orders[3])) == ids(api.instances(key="K3", status="running")) == [orders[3]]
    assert api.instances(id=orders[3], status="completed") == api.instances(key="k3") == []
    assert ids(api.instances(value="Al", limit=1)) == orders[9::-3]
    assert ids(api.instances(variable="order.customer.name", value="Zoë", status="completed")) == [
        orders[n] for n in (10, 8, 4, 2)
    ]
    assert ids(api.instances(variable="outcome")) == orders[10::-2]
    middle = everything[6]["startedAt"]
    assert api.instances(startedAfter=middle) == [one for one in everything if one["startedAt"] >= middle]
    assert api.instances(startedBefore=middle, process="order") == [o for o in everything if o["startedAt"] < middle]
    assert api.instances(value="a\0b") == api.instances(key="\0") == api.instances(fault="\0") == []


def test_a_search_that_no_index_serves_goes_on_by_cursor(api):
    api.deploy(process("bulk", "").replace('operation="go"', 'queue="bulk"'))
    bodies = [{"mark": "needle", "padding": "x" * 5000}] + [{"mark": n} for n in range(1500)]
    api.post("queues/bulk/batch", {"messages": [{"body": body} for body in bodies]})
    eventually(lambda: api.process("bulk")["counts"]["completed"] == len(bodies))
    for narrowed in ({}, {"process": "bulk"}):
        first = api.get("instances", value="needle", limit=10, **narrowed)
        assert first["items"] == []
        assert first["next"] is not None
        last = api.get("instances", value="needle", limit=10, cursor=first["next"], **narrowed)
        assert len(last["items"]) == 1
        assert last["next"] is None


def test_a_call_between_processes_links_parent_and_children(api):
    calls = """<invoke process="quote" operation="quote"><body>{items: [{price: 1, quantity: 1}]}</body></invoke>
               <invoke process="order" operation="place"><body>{orderId: 1}</body></invoke>
               <invoke process="order" operation="pay"><body>{orderId: 2}</body></invoke>"""
    api.deploy(process("caller", calls))
    bystander = place(api, 2)
    parent = api.wait_for_status(start(api, "caller"))
    children = api.instances(parent=parent["id"], limit=1)
    assert [(child["process"], child["parentId"]) for child in children] == [
        ("order", parent["id"]),
        ("quote", parent["id"]),
    ]
    assert parent["parentId"] is api.instance(bystander)["parentId"] is None


def test_big_values_are_cut_on_request_and_fetched_singly(api):
    instance = place(api, 1, note="é" * 500_000)
    whole = api.instance(instance)["variables"]["order"]
    cut = api.get(f"instances/{instance}", maxValueBytes=101)
    assert cut["variables"]["order"].startswith('{"orderId": 1')
    assert len(cut["variables"]["order"]) <= 101
    assert cut["truncated"]["order"] > 1_000_000
    assert api.get(f"instances/{instance}/variables/order")["value"] == whole
    assert api.request("GET", f"instances/{instance}/variables/payment").status_code == 404

    events = api.items(f"instances/{instance}/history", maxValueBytes=100)
    assert [event["type"] for event in events if "truncated" in event] == ["received", "assigned"]
    assigned = next(event for event in events if event["type"] == "assigned")
    assert api.get(f"instances/{instance}/history", cursor=assigned["id"], limit=1)["items"][0]["value"] == whole


def test_replaying_history_gives_the_variables_even_when_events_were_left_out(api):
    grow = f"""<assign variable="all">[0]</assign>
              <forEach in="[range(600)]" variable="n"><assign variable="all">$all + [$n]</assign></forEach>
              {receive("rest")}<assign variable="all">$all + ["last"]</assign>"""
    api.deploy(process("grow", grow))
    instance = start(api, "grow")
    [rest] = eventually(lambda: api.instance(instance)["activityIds"])
    api.call("grow", "rest", {"mark": 1})

    events, variables = api.items(f"instances/{instance}/history", limit=77), {}
    for event in events:
        if event["type"] in ("assigned", "appended") and event["scopeId"] == 0:
            earlier = variables[event["variable"]] if event["type"] == "appended" else None
            variables[event["variable"]] = event["value"] if earlier is None else earlier + event["value"]
    assert variables == api.instance(instance)["variables"]
    assert rest in [event for event in events if event["type"] == "active"][-1]["activityIds"]
    assert len({event["id"] for event in events}) == len(events)


def test_history_shows_whole_values_and_stores_only_their_changes(api, database):
    change = '<assign variable="rows">$rows | .[$n].note = "changed in round \\($n)"</assign>'
    pause = '<if><condition>$n % 3 == 2</condition><wait for="1ms"/></if>'
    loop = f'<forEach in="[range(30)]" variable="n">{change}{pause}</forEach>'
    api.deploy(process("edit", f'<assign variable="rows">$input.rows</assign>{loop}{receive("rest")}'))
    rows = [{"id": n, "note": ""} for n in range(1000)]
    instance = api.call("edit", "go", {"mark": 1, "rows": rows})["instanceId"]
    eventually(lambda: api.instance(instance)["waitingFor"], lambda waits: "rest" in str(waits))

    expected = [list(rows)]
    for n in range(30):
        rows[n] = {"id": n, "note": f"changed in round {n}"}
        expected.append(list(rows))
    events = api.items(f"instances/{instance}/history", limit=23)
    assert [event["value"] for event in events if event.get("variable") == "rows"] == expected
    assert api.instance(instance)["variables"]["rows"] == rows
    assert ids(api.items("instances", variable="rows", value="changed in round 29")) == [instance]
    with database.connect() as connection:
        values = "select sum(length(bytes)) from baton.large_values"
        [(stored,)] = connection.execute(f"select ({values}) + sum(length(entries)) from baton.history")
    assert stored < 4 * len(str(rows))
