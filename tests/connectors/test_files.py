"""Reading a folder's files as records, and writing files, across crashes and on several nodes."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from harness import EXAMPLES, eventually
from harness.folders import FORWARD, bodies, count, drop, exporter, importer, names

DEAD = "DLQ.files.import"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "files"


@pytest.fixture
def inbox(root):
    return root / "in"


@pytest.fixture
def node(start_node, root):
    return start_node("--files", root)


def test_records_carry_their_place_and_a_bad_one_is_a_dead_letter(api, inbox):
    api.deploy(importer('records="csv" pattern="*.csv"'))
    drop(inbox, "notes.txt", "not for this source")
    drop(inbox, "a.csv", "Prices\r\n\r\nitem;price\r\ncafé;1,5\r\noops\r\n\r\njam;2\r\n".encode("cp1252"))

    records = api.take("records", 2)
    assert bodies(records) == [{"item": "café", "price": "1,5"}, {"item": "jam", "price": "2"}]
    places = [[record["properties"][name] for name in ("fileName", "sequence", "line", "last")] for record in records]
    assert places == [["a.csv", 1, 4, False], ["a.csv", 2, 7, True]]
    [dead] = api.take(DEAD)
    assert (dead["body"], dead["properties"]["line"]) == ("oops", 5)
    assert dead["properties"]["deadLetterReason"].startswith("line 5 of a.csv: expected 2 cells")
    eventually(lambda: names(inbox / "done") == ["a.csv"])
    assert (inbox / "notes.txt").exists()


def test_each_kind_of_record(api, root):
    for number, (options, content, expected) in enumerate(
        [
            ("", "one\ntwo", ["one\ntwo"]),
            ('contentType="application/json"', '{"a": 1}'.encode("utf-16"), [{"a": 1}]),
            ('records="lines" skip="1"', "title\none\r\n\ntwo", ["one", "two"]),
            (r'delimiter="\u001e"', "one\x1etwo\x1e", ["one", "two"]),
            ('length="3"', "onetwo3", ["one", "two", "3"]),
            (r'separator="\t" columns="a, b"', "1\t2\n", [{"a": "1", "b": "2"}]),
            ('records="jsonLines"', '\ufeff{"a": 1}\n[2]\n', [{"a": 1}, [2]]),
            ('each="i"', '<r xmlns="urn:x"><i>1</i><i/></r>', ['<i xmlns="urn:x">1</i>', '<i xmlns="urn:x"/>']),
        ]
    ):
        api.deploy(importer(options, directory=f"in{number}"))
        drop(root / f"in{number}", "file", content)
        assert bodies(api.take("records", len(expected))) == expected


def test_a_file_that_cannot_be_read_fails_with_its_reason_and_the_next_is_read(api, inbox):
    api.deploy(importer('records="csv"'))
    drop(inbox, "a.csv", 'a,b\n1,2\n3,"4\n')
    eventually(lambda: names(inbox / "failed") == ["a.csv", "a.csv.reason.txt"])
    reason = (inbox / "failed/a.csv.reason.txt").read_text()
    assert "line 3 has a quote that is never closed" in reason
    assert "Records delivered: 0" in reason

    for copies in (1, 2):
        drop(inbox, "a.csv", "a,b\n5,6\n")
        assert bodies(api.take("records")) == [{"a": "5", "b": "6"}]
        eventually(lambda: len(names(inbox / "done")), copies.__eq__)


def test_a_failed_file_that_is_moved_back_has_each_record_delivered_once(api, inbox):
    api.deploy(importer('records="csv" maxAhead="2"'))
    drop(inbox, "a.csv", 'n,x\n1,a\nshort\n2,b\n3,c\n4,d\n5,"e\n')
    eventually((inbox / "failed/a.csv").exists)
    (inbox / "failed/a.csv").rename(inbox / "a.csv")
    eventually((inbox / "failed/a.csv").exists)

    drop(inbox, "corrected.csv", (inbox / "failed/a.csv").read_text().replace('"', ""))

    eventually(lambda: names(inbox / "done"))
    records = api.take("records", 5)
    assert [(one["body"]["n"], one["properties"]["last"]) for one in records] == [(n, n == "5") for n in "12345"]
    assert (api.queue("files.import")["counts"]["in"], bodies(api.browse(DEAD))) == (5, ["short"])


def pass_by(api, inbox):
    """A later file is read, which shows that the reader has had its chance at the earlier ones."""
    drop(inbox, "later", "later")
    assert bodies(api.take("records")) == ["later"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")
def test_an_upload_that_pauses_is_not_read_in_part(api, inbox):
    inbox.mkdir()
    with (inbox / "upload").open("wb", buffering=0) as upload:
        upload.write(b"1,100\n2,25")
        api.deploy(importer('records="lines"'))
        pass_by(api, inbox)
        upload.write(b"000\n")
    assert bodies(api.take("records", 2)) == ["1,100", "2,25000"]


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("setpriv"), reason="it needs files of another user")
def test_an_upload_of_another_user_is_not_read_in_part(start_node, root, inbox, monkeypatch):
    with monkeypatch.context() as patch:
        popen, as_plain_user = subprocess.Popen, ["setpriv", "--bounding-set=-lease", "--inh-caps=-lease"]
        patch.setattr(subprocess, "Popen", lambda command, **options: popen([*as_plain_user, *command], **options))
        api = start_node("--files", root).api
    api.deploy(importer('records="lines"'))
    pass_by(api, inbox)
    with (inbox / "upload").open("wb", buffering=0) as upload:
        os.fchown(upload.fileno(), 1234, 1234)
        upload.write(b"1,100\n2,25")
        pass_by(api, inbox)
        upload.write(b"000\n")
    assert bodies(api.take("records", 2)) == ["1,100", "2,25000"]


ONE_BY_ONE = importer('records="lines" maxAhead="1"', FORWARD + '<wait for="1h"/>')


def make_room(api):
    [instance] = api.instances(process="import", status="running")
    api.act(instance["id"], "terminate")


def test_a_file_that_grows_while_it_is_read_is_read_to_its_real_end(api, inbox):
    api.deploy(ONE_BY_ONE)
    drop(inbox, "a", "1,100\n2,25")
    records = api.take("records")

    [claimed] = inbox.glob("reading/*/a")
    with claimed.open("a") as file:
        file.write("000\n3,300\n")
    for _ in range(2):
        make_room(api)
        records += api.take("records")

    assert bodies(records) == ["1,100", "2,25000", "3,300"]
    assert [record["properties"]["last"] for record in records] == [False, False, True]


def test_a_file_that_grows_after_it_was_read_fails(api, inbox):
    api.deploy(importer())
    drop(inbox, "a", "2,25")
    eventually((inbox / "done/a").exists)

    with (inbox / "done/a").open("a") as file:
        file.write("000")

    eventually((inbox / "failed/a").exists)
    assert "it grew after its first 4 bytes" in (inbox / "failed/a.reason.txt").read_text()


def test_a_damaged_checkpoint_fails_its_file_alone(node, database, inbox):
    node.api.deploy(ONE_BY_ONE)
    drop(inbox, "a", "1\n2\n3\n")
    assert bodies(node.api.take("records")) == ["1"]
    node.stop()
    database.query("update baton.leases set detail = 'scribble'")

    make_room(node.start().api)

    pass_by(node.api, inbox)
    assert "checkpoint cannot be read" in (inbox / "failed/a.reason.txt").read_text()


def test_a_file_is_left_alone_while_it_grows(api, inbox):
    api.deploy(importer(settle="1500ms"))
    eventually(inbox.exists)
    with (inbox / "slow").open("w", buffering=1) as file:
        for _ in range(25):
            file.write("x\n")
            time.sleep(0.1)  # The pace of the writer, for longer in all than `settle`.
    assert bodies(api.take("records")) == ["x\n" * 25]


@pytest.mark.parametrize(("options", "running"), [("", 5), ('oneAtATime="queue"', 1)])
def test_a_reader_runs_no_further_ahead_than_it_may(api, inbox, options, running):
    api.deploy(importer(f'records="lines" maxAhead="5" {options}', FORWARD + '<wait for="1h"/>'))
    drop(inbox, "a", "x\n" * 100)
    for taken in (5, 6, 7):
        eventually(lambda: api.queue("files.import")["counts"]["consumed"], taken.__le__)
        assert api.queue("files.import")["counts"]["in"] == taken
        live = eventually(lambda: api.instances(process="import", status="running"), lambda all_: len(all_) == running)
        api.act(live[0]["id"], "terminate")


def test_one_instance_can_take_all_the_records_of_a_file(api, inbox):
    api.deploy("""<process name="sum" xmlns="urn:baton:process">
      <receive directory="in" records="jsonLines" settle="0s" maxAhead="1" variable="total" headers="h"
               createInstance="yes"><correlation set="file" key=".properties.fileId" initiate="yes"/></receive>
      <while><condition>$h.properties.last | not</condition>
        <receive directory="in" variable="n" headers="h"><correlation set="file" key=".properties.fileId"/></receive>
        <assign variable="total">$total + $n</assign>
      </while>
      <send queue="totals"><body>$total</body></send>
    </process>""")
    drop(inbox, "a", "1\n2\n3\n4\n")
    assert bodies(api.take("totals")) == [10]


def test_killing_the_node_mid_file_loses_and_repeats_no_record_and_no_write(node, root, inbox):
    api, lines, copy = node.api, [f"record {number}" for number in range(3000)], root / "out/copy"
    api.deploy(
        importer('records="lines" maxAhead="200"', '<write file="out/copy" mode="append"><body>$record</body></write>')
    )
    drop(inbox, "a", "\n".join(lines))
    for written in (200, 1200):
        eventually(lambda: copy.read_text().count("\n"), written.__le__, tolerate=FileNotFoundError, timeout=60)
        node.kill()
        assert names(inbox / "done") == []
        node.start()
    eventually(lambda: count(api, "import", "completed") >= len(lines), timeout=90)
    eventually(lambda: names(inbox / "done") == ["a"])
    assert copy.read_text().splitlines() == lines
    assert count(api, "import", "completed") == len(lines)


def test_nodes_that_see_one_folder_read_each_file_once(start_node, inbox):
    api = start_node().api
    start_node("--files", f"in={inbox}")
    start_node(env={"BATON_FILES": f"other={inbox.parent / 'other'}:in={inbox}"})
    [warning] = api.deploy(importer('records="lines"'))["warnings"]
    assert warning["code"] == "unknownFolder"
    for number in range(30):
        drop(inbox, str(number), f"{number}a\n{number}b")
    eventually(lambda: len(names(inbox / "done")) == 30)
    assert sorted(bodies(api.take("records", 60))) == sorted(f"{number}{end}" for number in range(30) for end in "ab")
    assert api.queue("files.import")["counts"]["in"] == 60


def test_a_write_waits_for_a_node_that_has_the_folder(start_node, root):
    api = start_node().api
    assert api.deploy(exporter('file="out/{$x.name}.json"'))["warnings"]
    instance = api.call("export", "go", {"name": "a", "body": {"n": 1}})["instanceId"]
    assert api.instance(instance)["status"] == "running"
    start_node("--files", f"out={root}")
    api.wait_for_status(instance)
    assert [(path.name, path.read_text()) for path in root.iterdir()] == [("a.json", '{"n":1}')]


@pytest.mark.parametrize(
    ("mode", "status", "content"),
    [("create", "incident", "old"), ("replace", "completed", "new"), ("append", "completed", "oldnew\n")],
)
def test_writing_to_a_file_that_exists(api, root, mode, status, content):
    (root / "a").write_text("old")
    api.deploy(exporter(f'file="{root}/a" mode="{mode}"'))
    api.wait_for_status(api.call("export", "go", {"body": "new"})["instanceId"], status)
    assert (root / "a").read_text() == content
    eventually(lambda: [path.name for path in root.iterdir()] == ["a"])


def test_indented_json_is_appended_as_one_line(api, root):
    api.deploy(exporter('file="a.jsonl" mode="append"').replace("$x.body", "$x"))
    text = json.dumps({"items": [1, 2]}, indent=2)
    api.wait_for_status(api.call("export", "go", text, headers={"content-type": "application/json"})["instanceId"])
    assert (root / "a.jsonl").read_text() == '{"items":[1,2]}\n'


def test_no_path_leaves_its_folder(node, root, inbox, tmp_path):
    api, outside = node.api, tmp_path / "outside"
    drop(outside, "kept", "kept")
    (root / "door").symlink_to(outside)
    (root / "link").symlink_to("../outside/kept")
    api.deploy(exporter('file="{$x.name}" mode="append"'))
    for name in ["../outside/new", "door/new", "door/deep/new", "link"]:
        api.wait_for_status(api.call("export", "go", {"name": name, "body": "x"})["instanceId"], "incident")

    api.deploy(importer(directory="door"))
    node.wait_for_log("Cannot read the directory door")
    assert [failure["task"] for failure in eventually(lambda: api.get("nodes")["items"][0]["failures"])] == [
        "directory"
    ]
    api.deploy(importer())
    eventually(inbox.exists)
    (inbox / "a").symlink_to(outside / "kept")
    drop(inbox, "b", "inside")
    assert bodies(api.take("records")) == ["inside"]
    assert (inbox / "a").is_symlink()
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("kept", "kept")]


def test_the_correlation_example_takes_the_reply_or_the_timeout(api, root):
    api.deploy((EXAMPLES / "file-correlation.xml").read_text().replace('for="30s"', 'for="5s"'))
    drop(root / "keys", "first.txt", "\ufeffA-17\r\n")
    drop(root / "keys", "second.txt", "B-2")
    requests = api.take("lookups", 2)
    assert sorted(request["correlationId"] for request in requests) == ["A-17", "B-2"]
    api.send(requests[0]["replyTo"].removeprefix("/queue/"), {"stock": 3}, correlationId="A-17")

    eventually(lambda: count(api, "file-correlation", "completed") == 2)
    assert [json.loads(line) for line in (root / "results/lookups.jsonl").read_text().splitlines()] == [
        {"key": "A-17", "file": "first.txt", "outcome": "answered", "reply": {"stock": 3}},
        {"key": "B-2", "file": "second.txt", "outcome": "timeout"},
    ]


def test_a_retired_process_leaves_its_files_alone_until_it_is_reinstated(api, root, inbox):
    api.deploy(importer('records="lines"'))
    drop(inbox, "first", "a\n")
    eventually(lambda: names(inbox / "done") and not api.browse("files.import"))
    api.post("processes/import/versions/1/retire")
    # A slower reader, started later, shows that the retired one has had its chance.
    for number in range(2):
        drop(root / "other", f"clock-{number}", "tick\n")
        api.deploy(importer(then="<empty/>", directory="other", settle="300ms").replace('"import"', '"clock"'))
        eventually(lambda: len(names(root / "other/done")), lambda done, number=number: done > number)
        if number == 0:
            drop(inbox, "second", "b\n")
    assert ((inbox / "second").exists(), api.browse("files.import")) == (True, [])
    api.post("processes/import/versions/1/reinstate")
    assert bodies(api.take("records", 2)) == ["a", "b"]
