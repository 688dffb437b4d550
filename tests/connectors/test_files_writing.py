"""Writing files beside other programs, and on disks that are slow or fail."""

import contextlib
import os
import signal
import sys
import threading
import uuid

import pytest

from harness import eventually
from harness.folders import count, exporter, faulty_disk, names

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the faults are made by a preloaded library")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "files"


@pytest.fixture
def faults(tmp_path):
    (tmp_path / "faults").mkdir()
    return tmp_path / "faults"


@pytest.fixture
def start_writer(start_node, root, faults):
    env = faulty_disk(faults)
    return lambda *flags: start_node("--files", root, *flags, env=env)


@pytest.fixture
def node(start_writer):
    return start_writer()


def export(api, options, file_names):
    """Each file is to hold its own name."""
    api.deploy(exporter(options, 'queue="jobs"'))
    api.post("queues/jobs/batch", {"messages": [{"body": {"name": name, "body": name}} for name in file_names]})


def numbers(amount):
    return [str(number) for number in range(amount)]


def wait_until_ended(api, amount):
    eventually(lambda: count(api, "export", "completed") + count(api, "export", "incident") == amount, timeout=120)
    return count(api, "export", "completed")


@contextlib.contextmanager
def repeating(step):
    """Another program, which does this over and over."""
    stop = threading.Event()

    def run():
        while not stop.is_set():
            step()

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    step()


@pytest.mark.parametrize("mode", ["create", "replace"])
@pytest.mark.parametrize("folder", ["out", "."])
def test_a_collector_that_takes_everything_gets_each_file_once(api, root, tmp_path, folder, mode):
    (taken := tmp_path / "taken").mkdir()
    (root / folder).mkdir(exist_ok=True)

    def collect():
        for path in (root / folder).iterdir():
            with contextlib.suppress(FileNotFoundError):
                path.rename(taken / f"{path.name}@{uuid.uuid4()}")

    with repeating(collect):
        export(api, f'file="{folder}/{{$x.name}}" mode="{mode}"', numbers(200))
        assert wait_until_ended(api, 200) == 200

    files = [(path.name.split("@")[0], path.read_text()) for path in taken.iterdir() if path.is_file()]
    assert sorted(files) == [(name, name) for name in sorted(numbers(200))]
    assert folder == "." or len(names(taken)) == 200


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_file_that_is_collected_before_a_takeover_is_not_written_again(node, start_node, root, faults, how):
    (faults / "hold-out").touch()
    export(node.api, 'file="out/{$x.name}"', ["a"])
    eventually((root / "out/a").exists)
    node.signal(how)
    (root / "out/a").unlink()
    (faults / "hold-out").unlink()

    assert wait_until_ended(start_node("--files", root).api, 1) == 1
    if how == signal.SIGSTOP:
        node.signal(signal.SIGCONT)
        node.stop()
    assert (names(root), names(root / "out")) == (["out"], [])


def test_create_never_replaces_a_file_that_appears_meanwhile(api, root):
    replaced = []

    def compete():
        with contextlib.suppress(FileExistsError), (root / "a").open("x") as file:
            os.sched_yield()
            replaced.extend([True] if os.fstat(file.fileno()).st_nlink == 0 else [])
        (root / "a").unlink()

    with repeating(compete):
        export(api, 'file="{$x.name}"', ["a"] * 120)
        wait_until_ended(api, 120)

    assert replaced == []


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_replace_keeps_the_mode_and_the_owner(api, root, mode):
    (file := root / "a").write_text("old")
    file.chmod(mode)
    if os.geteuid() == 0:
        os.chown(file, 1234, 5678)
    before = file.stat()

    export(api, 'file="{$x.name}" mode="replace"', ["a"])

    assert (wait_until_ended(api, 1), file.read_text()) == (1, "a")
    assert (file.stat().st_mode, file.stat().st_uid, file.stat().st_gid) == (
        before.st_mode,
        before.st_uid,
        before.st_gid,
    )


def test_replace_writes_where_a_link_leads_and_never_outside_the_folder(api, root, tmp_path):
    (root / "releases").mkdir()
    (root / "releases/1").write_text("old")
    (tmp_path / "outside").write_text("kept")
    links = {"releases/latest": "../releases/1", "chain": "releases/latest", "dangling": "releases/2"}
    links |= {"escape": "../outside", "absolute": tmp_path / "outside", "loop": "loop"}
    for name, target in links.items():
        (root / name).symlink_to(target)

    export(api, 'file="{$x.name}" mode="replace"', ["chain", "dangling", "escape", "absolute", "loop"])

    assert wait_until_ended(api, 5) == 2
    assert [name for name in links if not (root / name).is_symlink()] == []
    assert [(root / "releases" / name).read_text() for name in "12"] == ["chain", "dangling"]
    assert (tmp_path / "outside").read_text() == "kept"


def test_a_write_is_withdrawn_with_its_instance_unless_it_has_begun(api, database, root, faults):
    (faults / "hold-files").touch()
    api.deploy(exporter('file="log" mode="append"'))
    begun = api.call("export", "go", {"body": "begun"})["instanceId"]
    eventually((faults / "held").exists)
    waiting, _ = (api.call("export", "go", {"body": body})["instanceId"] for body in ("withdrawn", "kept"))

    for instance in begun, waiting:
        api.act(instance, "terminate")

    assert database.query("select mark from baton.outbox order by seq") == [(0,), (None,)]
    (faults / "hold-files").unlink()
    assert (wait_until_ended(api, 1), (root / "log").read_text()) == (1, "begun\nkept\n")


def test_appends_and_those_of_another_program_leave_each_other_whole(api, root):
    theirs = []
    with (root / "log").open("ab", buffering=0) as log, repeating(lambda: theirs.append(log.write(b"-\n"))):
        export(api, 'file="log" mode="append"', numbers(300))
        assert wait_until_ended(api, 300) == 300

    lines = (root / "log").read_text().splitlines()
    assert [line for line in lines if line != "-"] == numbers(300)
    assert len(lines) == 300 + len(theirs)


def test_an_append_whose_sync_fails_is_in_the_file_once(api, root, faults):
    (root / "log").write_text("old\n")
    (faults / "fail-once").touch()

    export(api, 'file="log" mode="append" retry="10ms"', ["new"])

    assert wait_until_ended(api, 1) == 1
    assert (names(faults), (root / "log").read_text()) == ([], "old\nnew\n")


@pytest.mark.parametrize(("mode", "content"), [("create", "a"), ("replace", "a"), ("append", "a\n")])
def test_folders_need_not_be_able_to_sync(api, root, faults, mode, content):
    (faults / "no-folders").touch()

    export(api, f'file="out/{{$x.name}}" mode="{mode}" retry="10ms"', ["a"])

    assert (wait_until_ended(api, 1), (root / "out/a").read_text()) == (1, content)


def test_slow_syncs_outlast_no_transaction(start_writer, root, faults):
    (faults / "slow").touch()
    api = start_writer("--turn-timeout", "5s").api

    export(api, 'file="out/{$x.name}"', numbers(129))

    assert wait_until_ended(api, 129) == 129
    assert names(root / "out") == sorted(numbers(129))


def test_a_write_that_goes_while_it_is_prepared_is_not_made(api, database, root, faults):
    (faults / "hold-files").touch()
    export(api, 'file="out/{$x.name}"', "abc")
    eventually((faults / "held").exists)

    database.query("delete from baton.outbox where route = 'file:./out/a/' and mark is null")
    (faults / "hold-files").unlink()

    assert wait_until_ended(api, 2) == 2
    assert names(root / "out") == ["b", "c"]
    eventually(lambda: names(root) == ["out"])


def test_a_damaged_write_fails_alone(start_node, start_writer, database, root):
    api = start_node().api
    export(api, 'file="out/{$x.name}"', "abc")
    eventually(lambda: len(database.query("select seq from baton.outbox")) == 3)
    database.query("update baton.outbox set request = 'scribble' where route = 'file:./out/b/'")

    start_writer()

    assert (wait_until_ended(api, 3), names(root / "out")) == (2, ["a", "c"])
    [letter] = api.take("DLQ.baton.writes")
    assert letter["body"] == "scribble"
    assert "cannot be read" in letter["properties"]["deadLetterReason"]
    [incident] = api.instances(process="export", status="incident")
    api.act(incident["id"], "retry")
    eventually(lambda: names(root / "out") == ["a", "b", "c"])
