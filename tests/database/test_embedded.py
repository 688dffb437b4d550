"""`baton serve` without a database URL: the PostgreSQL that it creates, supervises and stops."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import psycopg
import pytest

from harness import BINARY, Database, eventually
from harness.postgres import programs
from harness.system import as_ordinary_user, ordinary_users_folder


def start(node) -> Database:
    return Database(node.start().wait_for_log(r"embedded PostgreSQL is ready at (\S+)\n")[1])


def refusal(node) -> str:
    assert node.launch().wait() == 1
    return node.log


def remember(database):
    database.query("create table kept as select 'order 1' as what")


def remembers(database) -> bool:
    return database.query("select what from kept") == [("order 1",)]


def postmaster(data) -> int:
    return int((data / "postgres/postmaster.pid").read_text().split()[0])


def alive(pid) -> bool:
    """A process that has ended but that nobody has waited for does not count."""
    try:
        os.kill(pid, 0)
        return not Path("/proc/self").exists() or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (ProcessLookupError, FileNotFoundError):
        return False


def stopped_cleanly(data) -> bool:
    control = [(programs() / "postgres").resolve().with_name("pg_controldata"), data / "postgres"]
    lines = subprocess.check_output(control, text=True, env={"LC_ALL": "C"}).splitlines()
    return "Database cluster state: shut down" in [" ".join(line.split()) for line in lines]


@pytest.fixture
def data(tmp_path):
    """Like `mktemp -d`: it exists, and only its owner may enter it or its parent."""
    (tmp_path / "data").mkdir(mode=0o700)
    return tmp_path.resolve() / "data"


@pytest.fixture
def server(new_node, data):
    return new_node("--data-dir", data)


@pytest.fixture
def home():
    folder = ordinary_users_folder()
    yield folder
    shutil.rmtree(folder)


def test_the_database_is_durable_private_and_kept_across_a_clean_stop(server, data):
    database = start(server)
    expected = {"fsync": "on", "listen_addresses": "", "server_encoding": "UTF8", "jit": "off"}
    assert {name: database.query(f"show {name}")[0][0] for name in expected} == expected
    assert database.query("select datcollate from pg_database where datname = current_database()") == [("C",)]
    assert (data / "postgres").stat().st_mode & 0o077 == 0
    remember(database)

    server.stop()

    assert stopped_cleanly(data)
    assert remembers(start(server))


def test_the_default_folder_works_under_a_private_home_whose_permissions_stay(new_node, data):
    checkout = data / "checkout"
    checkout.mkdir(mode=0o700)

    remember(start(new_node(cwd=checkout)))

    assert (checkout / "baton-data/postgres/PG_VERSION").is_file()
    for folder in (data, checkout):
        assert (folder.stat().st_mode & 0o777, folder.stat().st_uid) == (0o700, os.geteuid())


def test_an_ordinary_user_can_run_it_and_recover_it(home, new_node):
    # That user may not be able to reach the checkout.
    server = new_node(cwd=home, executable=shutil.copy(BINARY, home), **as_ordinary_user())
    remember(start(server))
    server.kill()

    assert remembers(start(server))
    assert (home / "baton-data/postgres").stat().st_uid == home.stat().st_uid != 0


@pytest.mark.parametrize("name", ["a b+c&d%20?#é", "x,'y' \"z\" $HOME", "long-" * 40], ids=["url", "shell", "long"])
def test_any_folder_name_works(new_node, home, name):
    server = new_node(env={"BATON_DATA_DIR": str(home / name)})
    remember(start(server))
    server.stop()

    assert remembers(start(server))
    server.stop()


def test_variables_meant_for_another_database_are_ignored(new_node, data):
    foreign = {"DATABASE_URL": "not a URL", "PGDATA": str(data / "other"), "PGPORT": "1", "LC_ALL": "xx_XX"}

    assert start(new_node("--data-dir", data, env=foreign)).query("select 1") == [(1,)]


def test_after_kill_9_the_orphaned_postgres_is_replaced_and_nothing_is_lost(server, data):
    remember(start(server))
    orphan = postmaster(data)
    server.kill()
    assert alive(orphan)

    assert remembers(start(server))
    eventually(lambda: not alive(orphan))


def test_a_reused_process_id_is_neither_signalled_nor_in_the_way(server, data):
    remember(start(server))
    server.kill()
    os.kill(postmaster(data), signal.SIGKILL)
    owner = (data / "postgres").stat()
    same_user = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd="/", **same_user) as bystander:
        for name in ("postmaster.pid", ".s.PGSQL.5432.lock"):
            lock = data / "postgres" / name
            lock.write_text(f"{bystander.pid}\n" + lock.read_text().partition("\n")[2])

        assert remembers(start(server))
        assert bystander.poll() is None


def test_a_kill_while_the_database_is_being_created_leaves_nothing_broken(server, data):
    server.launch()
    eventually(lambda: any(data.glob("*/PG_VERSION")))
    server.kill()

    assert start(server).query("select 1") == [(1,)]
    assert sorted(entry.name for entry in data.iterdir()) == ["baton.lock", "postgres"]


def test_a_second_server_on_the_folder_is_refused_and_the_first_goes_on(server, new_node, data):
    database = start(server)
    first = postmaster(data)

    error = refusal(new_node("--data-dir", data))

    assert f"{data} is in use by another Baton (process {server.pid})" in error
    assert database.query("select 1") == [(1,)]
    assert postmaster(data) == first


def test_ctrl_c_reaches_baton_alone_which_then_stops_postgres(new_node, data):
    server = new_node("--data-dir", data, start_new_session=True)
    start(server)
    assert os.getpgid(postmaster(data)) != server.pid

    os.killpg(server.pid, signal.SIGINT)

    assert server.wait() == 0
    assert stopped_cleanly(data)


def test_postgres_is_restarted_each_time_it_is_killed(server, data):
    database = start(server)
    remember(database)

    for restarts in (1, 2):
        os.kill(postmaster(data), signal.SIGKILL)
        eventually(lambda: server.log.count("PostgreSQL is running again"), restarts.__eq__)
        assert eventually(lambda: remembers(database), tolerate=psycopg.OperationalError)

    server.stop()
    assert stopped_cleanly(data)


def test_a_restart_that_fails_is_tried_again_ever_more_slowly(server, data):
    database = start(server)
    settings = data / "postgres/postgresql.auto.conf"
    settings.write_text("shared_buffers = plenty\n")

    os.kill(postmaster(data), signal.SIGKILL)
    server.wait_for_log(r"Restarting the embedded PostgreSQL in 400ms")
    settings.write_text("")

    server.wait_for_log("PostgreSQL is running again")
    assert database.query("select 1") == [(1,)]


def test_a_failed_first_start_shows_what_postgres_said(server, data):
    start(server)
    server.stop()
    (data / "postgres/postgresql.auto.conf").write_text("shared_buffers = plenty\n")

    assert 'invalid value for parameter "shared_buffers": "plenty"' in refusal(server)


def test_without_postgres_the_error_gives_the_install_command(new_node, data, tmp_path):
    (tmp_path / "postgres").symlink_to(programs() / "postgres")

    error = refusal(new_node("--data-dir", data, env={"BATON_POSTGRES_BIN": str(tmp_path)}))

    assert "is not installed" in error
    assert any(f"{command} postgresql" in error for command in ("install", "apk add", "pacman -S"))
    assert "--database-url" in error


def test_postgres_is_found_when_it_is_not_on_the_path(new_node, data, tmp_path):
    (tmp_path / "pg_config").write_text(f"#!/bin/sh\necho '{programs()}'\n")
    (tmp_path / "pg_config").chmod(0o755)
    (tmp_path / "postgres").symlink_to(programs() / "postgres")

    server = new_node("--data-dir", data, env={"PATH": str(tmp_path), "BATON_POSTGRES_BIN": ""})

    assert start(server).query("select 1") == [(1,)]


def test_a_folder_from_another_major_version_names_that_version_and_is_left_alone(server, data):
    start(server)
    server.stop()
    (data / "postgres/PG_VERSION").write_text("99\n")

    assert "was created by PostgreSQL 99" in refusal(server)
    assert (data / "postgres/PG_VERSION").read_text() == "99\n"


def test_a_file_in_place_of_the_folder_is_refused_by_name(new_node, data):
    (data / "file").write_text("mine")

    assert f"cannot create the data folder {data / 'file'}" in refusal(new_node("--data-dir", data / "file"))
