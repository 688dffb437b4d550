"""`$settings`: edited through the API, seen at once on every node, and recorded where they were read."""

import json

from harness import ApiError
from harness.scenario import process, together

JSON = {"content-type": "application/json"}
START = '<receive operation="go" variable="input" createInstance="yes"/>'


def reads(api, instance):
    events = [event for event in api.history(instance) if event["type"] == "settingRead"]
    return [(event["activity"], event["setting"], event["value"]) for event in events]


def test_a_setting_holds_any_json_with_who_and_when(api):
    values = {"a": None, "b": False, "c": 10**30, "d": "nul \0 é", "e": [1, {"x": []}], "f-1.x": {}}
    for name, value in values.items():
        assert api.request("PUT", f"settings/{name}", json.dumps(value), headers=JSON).status_code == 201
    assert {one["name"]: one["value"] for one in api.items("settings", limit=4)} == values

    before = api.get("settings/b")
    changed = api.request("PUT", "settings/b", "10.10", headers={"Baton-Operator": "ops"}, reason="audit")
    assert (changed.status_code, '"value":10.10' in changed.text) == (200, True)
    after = api.get("settings/b")
    assert after == changed.json()
    assert (before["operator"], after["operator"], after["reason"]) == (None, "ops", "audit")
    assert after["updatedAt"] > before["updatedAt"]

    assert [api.request(method, "settings/b").status_code for method in ("DELETE", "DELETE", "GET")] == [204, 404, 404]


def test_a_bad_setting_is_refused_and_changes_nothing(api):
    api.put("settings/limit", 5)
    refusals = [
        ("limit", "five", 400, "double quotes"),
        ("limit", "", 400, "found nothing"),
        ("limit", "[" * 200 + "]" * 200, 400, "128 levels"),
        ("limit", json.dumps("x" * 300_000), 422, "at most 262144 bytes"),
        ("a%20b", "1", 422, "setting's name"),
        ("a%00", "1", 422, "setting's name"),
    ]
    for name, body, status, cause in refusals:
        refused = api.request("PUT", f"settings/{name}", body)
        assert (refused.status_code, cause in refused.json()["detail"]) == (status, True), refused.text
    assert api.request("GET", "settings/a%00").status_code == 404
    assert api.request("GET", "settings", cursor="\0").status_code == 422
    assert [(one["name"], one["value"]) for one in api.items("settings")] == [("limit", 5)]


def test_of_simultaneous_writers_one_makes_the_setting(api):
    statuses = together(lambda n: api.request("PUT", "settings/n", n).status_code, range(12))
    assert sorted(statuses) == [200] * 11 + [201]


def test_every_node_sees_a_change_at_once(start_node):
    one, other = start_node().api, start_node().api
    one.deploy(process("read", START + '<reply operation="go"><body>[$settings.limit]</body></reply>'))
    assert other.call("read", "go") == [None]
    for limit in range(10):
        writer, reader = (one, other) if limit % 2 else (other, one)
        writer.put("settings/limit", limit)
        assert reader.call("read", "go") == [limit]
    one.request("DELETE", "settings/limit")
    assert other.call("read", "go") == [None]


def test_history_has_just_the_values_that_each_step_read(api):
    big = ["x" * 3000]
    for name, value in {"a": 1, "b": {"c": 2}, "by-name": 3, "big": big, "unread": 4}.items():
        api.put(f"settings/{name}", value)
    activities = """
        <receive operation="go" variable="input" createInstance="yes">
          <correlation set="id" key=".body.id" initiate="yes"/></receive>
        <assign name="path" variable="x">$settings.b.c</assign>
        <assign name="branch" variable="x">if $x == 2 then $settings.a + $settings.a else $settings.unread end</assign>
        <assign name="computed" variable="x">"\\($settings[$input.name]) \\($settings."missing")"</assign>
        <forEach in="[1, 2, 3]"><send name="loop" queue="q{$settings.big | length}"/></forEach>
        <receive operation="more"><correlation set="id" key=".body.id"/></receive>
        <if name="later"><condition>$settings.a > 1</condition><log name="all">$settings | keys</log></if>"""
    api.deploy(process("p", activities))
    instance = api.call("p", "go", {"id": 1, "name": "by-name"})["instanceId"]
    first = [("path", "b", {"c": 2}), ("branch", "a", 1), ("computed", "by-name", 3), ("computed", "missing", None)]
    assert reads(api, instance) == [*first, ("loop", "big", big)]

    api.put("settings/a", 7)
    api.call("p", "more", {"id": 1})
    assert api.wait_for_status(instance)["variables"]["x"] == "3 null"
    later, *all_of_them = reads(api, instance)[5:]
    assert (reads(api, instance)[:4], later) == (first, ("later", "a", 7))
    assert [name for _, name, _ in all_of_them] == ["a", "b", "big", "by-name", "unread"]


def test_an_incident_shows_the_bad_setting_and_a_retry_reads_the_repaired_one(api):
    api.put("settings/rate", '"high"')
    api.deploy(process("p", START + '<assign name="net" variable="net">$input - $settings.rate</assign>'))
    instance = api.call("p", "go", 10)["instanceId"]
    api.wait_for_status(instance, "incident")
    api.put("settings/rate", 3)
    api.act(instance, "retry")
    assert api.wait_for_status(instance)["variables"]["net"] == 7
    assert reads(api, instance) == [("net", "rate", "high"), ("net", "rate", 3)]


def test_settings_are_refused_where_no_instance_reads_them(api):
    def refusal(activities):
        try:
            api.deploy(process("p", activities))
        except ApiError as error:
            return " ".join(found["message"] for found in error.problem["diagnostics"])

    key = '<correlation set="s" key=".body[$settings.field]" initiate="yes"/>'
    assert "part waiting instances" in refusal(f'<receive operation="go" createInstance="yes">{key}</receive>')
    assert "fixed selector" in refusal('<receive queue="q" selector="a = {$settings.a}" createInstance="yes"/>')
    assert "fixed at deployment" in refusal(
        '<receive schedule="@daily" parameters="$settings.a" createInstance="yes"/>'
    )
    assert "set by the engine" in refusal(START + '<assign variable="settings">1</assign>')
    assert "did you mean `$settings`" in refusal(START + "<log>$setings.a</log>")
