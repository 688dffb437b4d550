"""Times, durations, zones and cron expressions as other systems write them."""

import shutil
from pathlib import Path

import pytest

from harness import ApiError


def process(activities):
    return f"""<process name="p" xmlns="urn:baton:process">
      <receive operation="go" variable="x" createInstance="yes"/>{activities}
    </process>"""


def preview(api, cron, after="2031-06-01T00:00:00Z", **query):
    return api.get("schedules/preview", cron=cron, after=after, count=1, **query)["items"][0]


def test_strptime_keeps_the_zone_and_refuses_half_a_year(api):
    api.deploy(process('<reply operation="go"><body>$x[0] | strptime($x[1]) | mktime | todate</body></reply>'))
    for text, form in [
        ("2031-06-10 09:30 +0200", "%F %R %z"),
        ("10.06.2031 09:30 CEST", "%d.%m.%Y %H:%M %Z"),
        ("2031-06-10T07:30:00Z", "%Y-%m-%dT%H:%M:%S%z"),
    ]:
        assert api.try_call("p", "go", [text, form]).text == "2031-06-10T07:30:00Z"
    assert "for two, use %y" in api.try_call("p", "go", ["03.01.27", "%d.%m.%Y"]).text


def test_days_that_are_added_carry_into_the_next_month(api):
    api.deploy(
        process('<reply operation="go"><body>$x | fromdate | gmtime | .[2] += 30 | mktime | todate</body></reply>')
    )
    assert api.try_call("p", "go", "2031-01-31T08:00:00Z").text == "2031-03-02T08:00:00Z"


def test_a_deadline_is_read_as_java_and_databases_write_it_but_not_in_milliseconds(api):
    api.deploy(process('<wait until="{$x[0]}"/>'))
    for until in ["2031-06-10T09:30+02:00[Europe/Vienna]", "2031-06-10 09:30:00+02", 1938843000]:
        instance = api.instance(api.call("p", "go", [until])["instanceId"])
        assert (instance["status"], "2031-06-10T07:30:00.000Z" in str(instance["waitingFor"])) == ("running", True)
    for until, hint in [(1938843000000, "divide milliseconds by 1000"), (3600, "add it to `now`")]:
        assert hint in str(api.wait_for_status(api.call("p", "go", [until])["instanceId"], "incident"))
    with pytest.raises(ApiError, match="divide milliseconds"):
        api.deploy(process('<wait until="1938843000000"/>'))


def test_a_zone_has_current_rules(api):
    """British Columbia stays on its summer offset from 2026."""
    assert preview(api, "0 12 * * *", "2027-01-15T00:00:00Z", timezone="America/Vancouver") == "2027-01-15T19:00:00Z"


def test_the_systems_zones_come_first_and_the_compiled_ones_fill_in(start_node, tmp_path):
    (tmp_path / "Europe").mkdir()
    shutil.copy(Path("/usr/share/zoneinfo/Asia/Tokyo"), tmp_path / "Europe/Vienna")
    api = start_node(env={"TZDIR": str(tmp_path)}).api
    assert preview(api, "0 12 * * *", timezone="Europe/Vienna") == "2031-06-01T03:00:00Z"
    assert preview(api, "0 12 * * *", timezone="Europe/Berlin") == "2031-06-01T10:00:00Z"


def test_a_cron_in_quartzs_shape_has_quartzs_weekdays(api):
    monday, tuesday = "2031-06-02T12:00:00Z", "2031-06-03T12:00:00Z"
    assert [preview(api, cron) for cron in ["0 0 12 ? * 2", "0 0 12 * * 2", "0 12 * * 2"]] == [monday, tuesday, tuesday]
    deployed = api.deploy(process("").replace('operation="go"', 'schedule="0 0 12 ? * 2-6"'))
    assert [warning["code"] for warning in deployed["warnings"]] == ["quartzWeekday"]
    assert api.get("schedules/p")["cron"] == "0 0 12 ? * 2-6"
