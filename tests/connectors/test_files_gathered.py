"""`aggregate` and `resequence` with a directory as their source."""

import re

import pytest

from harness import ROOT


@pytest.fixture
def run(start_node, tmp_path):
    def start(activities, files):
        api = start_node("--files", tmp_path).api
        (tmp_path / "sales").mkdir()
        for name, content in files.items():
            (tmp_path / "sales" / name).write_text(content)
        api.deploy(f'<process name="p" xmlns="urn:baton:process">{activities}</process>')
        return api

    return start


def taken(api, count):
    return [message["body"] for message in api.take("out", count)]


def test_the_manuals_aggregate_sums_each_file(run):
    guide = (ROOT / "docs/guides/read-and-write-files.md").read_text()
    example = re.search(r"<aggregate .*</aggregate>", guide, re.DOTALL)[0].replace("orders/sales", "sales")
    report = '<send queue="out"><body>[$from.properties.fileName, $total]</body></send>'

    api = run(example + report, {"a.csv": "id,amount\n1,5\n2,7\n", "b.csv": "id,amount\n3,1\n"})

    assert sorted(taken(api, 2)) == [["a.csv", 12], ["b.csv", 1]]


def test_more_groups_than_max_ahead_can_wait_for_their_rows(run):
    activities = """
      <aggregate directory="sales" records="jsonLines" settle="0s" maxAhead="2" variable="row" into="rows" count="2"
                 createInstance="yes"><correlation set="group" key=".body % 10" initiate="join"/></aggregate>
      <send queue="out"><body>$rows</body></send>"""

    api = run(activities, {"a.jsonl": "\n".join(map(str, range(20)))})

    assert sorted(taken(api, 10)) == [[number, number + 10] for number in range(10)]


def test_a_files_rows_are_released_in_the_order_of_their_numbers(run):
    activities = """
      <resequence directory="sales" records="csv" settle="0s" variable="row" position=".body.number" gap="1h"
                  rejects="rejected" createInstance="yes">
        <correlation set="account" key=".body.account" initiate="join"/>
        <send queue="out"><body>$row.number</body></send>
      </resequence>"""

    api = run(activities, {"a.csv": "account,number\nx,3\nx,1\nx,1\nx,2\n"})

    assert taken(api, 3) == ["1", "2", "3"]
    assert api.take("rejected")[0]["properties"]["rejectReason"] == "duplicate"
