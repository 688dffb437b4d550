"""Each limit is a setting. Up to it all is taken; past it, a refusal names it and nothing is stored."""

import re
from concurrent.futures import as_completed

import pytest

from harness import ApiError, eventually, run_baton
from harness.scenario import in_background, process

JSON = {"content-type": "application/json"}
XML = {"content-type": "application/xml"}
START = '<receive operation="go" variable="in" createInstance="yes"/>'
REPLY = '<reply operation="go"><body>$in</body></reply>'


def nest(opening, middle, closing, levels):
    return opening * levels + middle + closing * levels


def refusal(action, *args, **options):
    with pytest.raises(ApiError) as refused:
        action(*args, **options)
    return refused.value.status, refused.value.problem["detail"]


def stored(api):
    return [api.items(path) for path in ("processes", "instances", "queues", "subscriptions")]


def nested_inputs(api, levels):
    """One way in for each kind of nesting, with the status of its refusal."""

    def deploy(name, activities):
        return lambda: api.deploy(process(name, START + activities))

    return [
        (400, lambda: api.send("json", nest("[", "", "]", levels), headers=JSON)),
        (400, lambda: api.send("xml", nest("<a>", "", "</a>", levels), headers=XML)),
        (400, lambda: api.put("subscriptions/s", {"topic": "t", "selector": nest("(", "a = 1", ")", levels)})),
        (422, deploy("activities", nest("<scope>", "<empty/>", "</scope>", levels - 2))),
        (422, deploy("jq", f"<log>{nest('(', '1', ')', levels)}</log>")),
        (422, deploy("xpath", f'<log>$in | xpath("{nest("(", "1", ")", levels)}")</log>')),
    ]


@pytest.mark.parametrize("levels", [16, 256])
def test_nesting_is_taken_up_to_the_setting(start_node, levels):
    api = start_node("--max-nesting", str(levels)).api

    for status, attempt in nested_inputs(api, levels + 1):
        found, detail = refusal(attempt)
        assert (found, bool(re.search(rf"{levels} (levels|deep)", detail))) == (status, True), detail
    assert stored(api) == [[], [], [], []]

    for _, attempt in nested_inputs(api, levels):
        attempt()
    for name in ("activities", "jq", "xpath"):
        api.wait_for_status(api.call(name, "go", "<a/>", headers=XML)["instanceId"])
    assert str(api.take("json")[0]["body"]) == nest("[", "", "]", levels)


def test_the_deepest_process_is_stored_shown_and_compensated_after_the_limit_is_lowered(start_node):
    node = start_node(env={"BATON_MAX_NESTING": "256"})
    undoable = '<scope><compensationHandler><send queue="undone"/></compensationHandler><empty/></scope>'
    scopes = nest("<scope>", undoable, "</scope>", 252)
    node.api.deploy(process("deep", f'{START}{scopes}<wait for="1h"/>'))
    node.api.put("subscriptions/s", {"topic": "t", "selector": nest("(", "JMSPriority = 4", ")", 256)})
    instance = node.api.call("deep", "go", 1)["instanceId"]
    node.stop()

    api = start_node().api
    assert api.request("GET", "processes/deep/versions/1").text.count('"element":"scope"') == 253
    api.act(instance, "terminate", {"compensate": True})
    assert len(api.take("undone")) == 1
    api.publish("t", "news")
    assert api.take("s")[0]["body"] == "news"


def test_nesting_cannot_be_set_beyond_what_the_stack_bears(tmp_path):
    (tmp_path / "p.xml").write_text(process("p", START + nest("<scope>", "<empty/>", "</scope>", 200)))

    assert "128 deep" in run_baton("check", tmp_path).stdout
    assert run_baton("check", "--max-nesting", "256", tmp_path).returncode == 0
    assert "16..=256" in run_baton("check", "--max-nesting", "257", tmp_path).stderr


def test_a_body_over_the_limit_is_refused_by_each_protocol(start_node, clients):
    node = start_node("--max-body", "1KiB")
    api, large = node.api, "x" * 1025
    api.deploy(process("echo", START + REPLY))
    before = stored(api)

    for path in ("processes/echo/operations/go", "queues/q/messages", "topics/t/messages", "queues/q/request"):
        status, detail = refusal(api.post, path, large)
        assert (status, "limit of 1024 bytes" in detail) == (413, True), detail
    client = clients.wire(node.stomp)
    client.write("SEND", {"destination": "/queue/q"}, large)
    assert "at most 1024 bytes" in client.refusal()["message"]

    assert stored(api) == before
    assert api.call("echo", "go", large[1:]) == large[1:]


def test_a_deployment_is_limited_in_files_and_in_unpacked_size(start_node):
    api = start_node("--max-deployment-files", "3", "--max-deployment-size", "4KiB").api
    source = process("p", START)
    full = {"p.xml": source, "a.txt": "", "b.txt": "x" * (4096 - len(source))}

    for deploy in (api.deploy_zip, api.deploy_files):
        for files, words in [(full | {"c.txt": ""}, "3 files"), (full | {"a.txt": "x"}, "4096 bytes")]:
            status, detail = refusal(deploy, files)
            assert (status, words in detail) == (413, True), detail
    assert refusal(api.deploy, source + " " * 4096)[0] == 413
    assert api.items("processes") == []

    assert api.deploy_zip(full)["processes"] == [{"name": "p", "version": 1}]


def test_an_instance_yields_after_its_activities_and_goes_on(start_node):
    api = start_node("--max-activities", "10").api
    api.deploy(process("long", START + "<empty/>" * 50))

    instance = api.call("long", "go", 1)["instanceId"]

    api.wait_for_status(instance)
    steps = [event["step"] for event in api.history(instance) if event["type"] == "entered"]
    assert len(steps) > 50
    assert max(map(steps.count, steps)) == 10


def test_too_many_branches_are_an_incident_until_the_limit_is_raised(start_node):
    node = start_node("--max-branches", "4")
    sends = '<send queue="out"/>'
    node.api.deploy_files({f"{n}.xml": process(f"of{n}", f"{START}<flow>{sends * n}</flow>") for n in (4, 5)})

    instance = node.api.call("of5", "go", 1)["instanceId"]
    fault = node.api.wait_for_status(instance, "incident")["fault"]
    assert (fault["name"], "at most 4 parallel branches" in fault["message"]) == ("tooManyBranches", True)
    assert node.api.items("queues") == []
    node.api.wait_for_status(node.api.call("of4", "go", 1)["instanceId"])
    node.stop()

    api = start_node("--max-branches", "5").api
    assert api.act(instance, "retry")["status"] == "completed"
    assert len(api.browse("out")) == 9


def test_requests_beyond_those_that_may_wait_get_a_503_at_once(start_node, database):
    api = start_node("--max-waiting-requests", "3", "--workers", "1").api
    api.deploy(process("p", START))
    blocked = """select count(*) from pg_locks where relation = 'baton.instances'::regclass and not granted
                 and database = (select oid from pg_database where datname = current_database())"""

    with database.connect() as connection, connection.transaction():
        connection.execute("lock table baton.instances in share mode")
        first = in_background(api.try_call, "p", "go", 0)
        eventually(lambda: database.query(blocked) != [(0,)])
        others = [in_background(api.try_call, "p", "go", number) for number in range(1, 9)]
        answered = as_completed(others, timeout=30)
        for response in [next(answered).result() for _ in range(5)]:
            assert (response.status_code, "retry-after" in response.headers) == (503, True)
            assert "limit of 3 waiting requests" in response.json()["detail"]

    accepted = [n for n, call in enumerate([first, *others]) if call.result().status_code == 202]
    assert len(accepted) == 4
    assert sorted(api.instance(found["id"])["variables"]["in"] for found in api.instances()) == accepted
