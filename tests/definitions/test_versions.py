"""A process's versions, with their structure and source files."""

import json

import pytest

from harness import EXAMPLES, run_baton

ORDER = (EXAMPLES / "order.xml").read_text()


def test_versions_are_listed_newest_first_with_their_own_counts(api):
    api.deploy(ORDER)
    api.call("order", "place", {"orderId": 1})
    api.deploy(ORDER.replace("PT1H", "PT2H"))
    versions = api.items("processes/order/versions", limit=1)
    assert [(one["version"], one["counts"]["running"]) for one in versions] == [(2, 0), (1, 1)]


def test_the_structure_has_the_activities_that_instances_name(api):
    api.deploy(ORDER)
    instance = api.instance(api.call("order", "place", {"orderId": 1})["instanceId"])
    nodes = api.get("processes/order/versions/1")["nodes"]
    pick = nodes[instance["waitingFor"][0]["activityId"]]
    assert (pick["element"], pick["shape"]) == ("pick", "choice")
    assert [branch["label"] for branch in pick["branches"]] == ["operation pay", "alarm for PT1H"]
    assert nodes[pick["branches"][0]["node"]]["summary"] == '$outcome := "paid"'


def test_the_source_of_a_superseded_version_is_kept_and_decoded(api):
    first = ORDER.replace("An order", "Æ order")
    api.deploy_files({"shop/order.xml": first.encode("utf-16")})
    api.deploy(ORDER)
    api.deploy(ORDER.replace("PT1H", "PT2H"))
    [path] = api.get("processes/order/versions/1")["files"]
    assert api.get(f"processes/order/versions/1/files/{path}")["text"] == first


@pytest.mark.parametrize(
    ("path", "detail"),
    [
        ("oder/versions", 'did you mean "order"'),
        ("order/versions/4294967295", "from 1 to 1, found 4294967295"),
        ("order/versions/0", "from 1 to 1, found 0"),
        ("order/versions/latest", "expected the number of a version"),
        ("order/versions/1/files/other.xml", "expected a file among process.xml"),
    ],
)
def test_what_does_not_exist_is_named(api, path, detail):
    api.deploy(ORDER)
    response = api.request("GET", f"processes/{path}")
    assert response.status_code == 404
    assert detail in response.json()["detail"]


def test_the_command_prints_the_description_that_the_server_serves(api):
    assert json.loads(run_baton("openapi").stdout) == api.get("/openapi.json")
