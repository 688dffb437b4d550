"""`ETag` and `If-Match`: of two changes to one thing, the second does not silently undo the first."""

import pytest

from harness.scenario import process, together

WAITING = '<receive operation="go" variable="a" createInstance="yes"/><assign variable="b">1</assign><wait for="1h"/>'
THINGS = {
    "setting": ("PUT", "settings/limit", lambda n: n),
    "policy": ("PUT", "queues/orders", lambda n: {"maxDepth": n}),
    "schedule": ("PUT", "schedules/stock", lambda n: {"cron": "@yearly", "queue": "q", "parameters": {"n": n}}),
    "part of a schedule": ("PATCH", "schedules/stock", lambda n: {"cron": f"@every {n}d", "queue": "q"}),
}


def etag(api, path):
    return api.request("GET", path).headers["etag"]


def one_winner(api, method, path, body, tag):
    """Eight writers have read the same version. Gives the answer to the one who is let through."""
    answers = together(lambda n: api.request(method, path, body(n), headers={"if-match": tag}), range(2, 10))
    assert sorted(answer.status_code for answer in answers) == [200] + [412] * 7
    return next(answer for answer in answers if answer.is_success)


@pytest.mark.parametrize("thing", THINGS)
def test_only_one_of_the_changes_to_a_version_is_made(api, thing):
    method, path, body = THINGS[thing]
    assert api.request("PUT", path, body(1), headers={"if-match": '"0"'}).status_code == 412
    assert api.request("PUT", path, body(1), headers={"if-none-match": "*"}).is_success
    assert api.request("PUT", path, body(2), headers={"if-none-match": "*"}).status_code == 412
    first = etag(api, path)

    won = one_winner(api, method, path, body, first)

    assert api.get(path) == won.json()
    assert won.headers["etag"] == won.json()["etag"] == etag(api, path) != first
    if thing != "policy":
        assert api.request("DELETE", path, headers={"if-match": first}).status_code == 412
        assert api.request("DELETE", path, headers={"if-match": f"{first}, {etag(api, path)}"}).status_code == 204


def test_traffic_and_ticks_leave_a_tag_as_it_is(api):
    api.put("schedules/stock", {"cron": "@yearly", "queue": "q"})
    api.send("q", {})
    queue, schedule = etag(api, "queues/q"), etag(api, "schedules/stock")
    api.post("schedules/stock/run")
    assert etag(api, "schedules/stock") == schedule
    one_winner(api, "PUT", "queues/q", lambda n: {"maxDepth": n}, queue)


def test_variables_are_compared_one_by_one_or_all_together(api):
    api.deploy(process("p", WAITING))
    instance = f"instances/{api.call('p', 'go', {})['instanceId']}"
    path = f"{instance}/variables"
    whole, a, b = etag(api, instance), etag(api, f"{path}/a"), etag(api, f"{path}/b")

    def status(values, tag):
        return api.request("PATCH", path, values, headers={"if-match": tag}).status_code

    won = one_winner(api, "PATCH", path, lambda n: {"a": n}, a)
    assert won.headers["etag"] == etag(api, instance)
    assert status({"a": 0, "b": 0}, f"{a}, {b}") == status({"b": 0}, whole) == 412
    assert api.get(instance)["variables"] == won.json()["variables"]
    assert status({"b": 5}, b) == 200
    assert status({"a": 6, "b": 7}, etag(api, instance)) == 200
    assert api.get(instance)["variables"] == {"a": 6, "b": 7}
