"""`baton check`, and how `baton serve` starts and stops."""

import re
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import psycopg

from harness import EXAMPLES, eventually, run_baton

BROKEN = """<process name="broken" xmlns="urn:baton:process">
  <receive operation="go" createInstance="yes"/>
  <!-- é --><asign variable="x">1</asign>
</process>"""


def test_check_passes_a_folder_a_zip_and_a_file(tmp_path):
    folder = shutil.copytree(EXAMPLES, tmp_path / "defs")
    packed = shutil.make_archive(tmp_path / "defs", "zip", folder)
    (folder / ".order.xml").write_text("<hidden")
    (folder / "loop").symlink_to(folder)

    checked = run_baton("check", folder, packed, folder / "order.xml")

    assert checked.returncode == 0, checked.stdout
    assert [("order" in line, "quote" in line) for line in re.findall(r": ok \((.*)\)", checked.stdout)] == [
        (True, True),
        (True, True),
        (True, False),
    ]


def test_check_marks_the_place_however_the_file_was_saved(tmp_path):
    for encoding, newline in [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]:
        (tmp_path / "broken.xml").write_text(BROKEN, encoding=encoding, newline=newline)
        checked = run_baton("check", "broken.xml", cwd=tmp_path)
        assert checked.returncode == 1
        assert "--> broken.xml:3:13" in checked.stdout
        assert '3 |   <!-- é --><asign variable="x">1</asign>\n  |             ^^^^^^\n' in checked.stdout


def test_check_goes_on_past_a_path_that_it_cannot_take(tmp_path):
    (tmp_path / "empty").mkdir()
    paths = ["missing.xml", "empty", EXAMPLES, EXAMPLES / "order.xml"]

    checked = run_baton("check", "--max-deployment-files", "2", *paths, cwd=tmp_path)

    assert checked.returncode == 1
    for words in ("cannot read missing.xml", "has no process", "over 2 files", "order.xml: ok"):
        assert words in checked.stdout


def test_deploying_at_every_start_makes_no_new_versions(start_node):
    node = start_node("--deploy", EXAMPLES, "--deploy", EXAMPLES / "order.xml", env={"BATON_WORKERS": ""}).restart()

    assert node.api.get("/health/ready") == {"status": "ready"}
    assert {process["version"] for process in node.api.items("processes")} == {1}


def test_a_deployment_with_errors_stops_the_start(tmp_path, database):
    (tmp_path / "broken.xml").write_text(BROKEN)

    served = run_baton("serve", "--listen", "127.0.0.1:0", "--database-url", database.url, "--deploy", tmp_path)

    assert (served.returncode, served.stdout) == (1, "")
    assert f"--> {tmp_path}/broken.xml:3:13" in served.stderr


def test_a_port_in_use_is_reported_before_anything_is_created(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        served = run_baton("serve", "--listen", address, cwd=tmp_path)

    assert served.returncode == 1
    assert f"cannot listen on {address}" in served.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_starting_server_is_live_but_not_ready(new_node, database):
    with socket.socket() as holder, psycopg.connect(database.url) as blocker:
        # Bound and not listening, it keeps the port from other tests and leaves it to the server.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        starting = new_node("--database-url", database.url, "--listen", address, "--deploy", EXAMPLES)
        starting.url = f"http://{address}"
        blocker.execute("lock table _sqlx_migrations")
        starting.launch()
        eventually(lambda: starting.api.get("/health/live"), tolerate=httpx.ConnectError)
        for path in ("/health/ready", "processes"):
            response = starting.api.request("GET", path)
            assert (response.status_code, response.headers["retry-after"]) == (503, "1")

    eventually(lambda: starting.api.request("GET", "/health/ready").status_code == 200)
    assert starting.api.process("order")["version"] == 1


def test_stopping_ends_long_waits_and_finishes_a_request_in_hand(node):
    node.api.deploy("""<process name="slow" xmlns="urn:baton:process">
        <receive operation="go" createInstance="yes"/><wait for="1h"/><reply operation="go"/>
    </process>""")
    head = b"POST /api/v1/queues/q/messages HTTP/1.1\r\nHost: localhost\r\n"
    head += b"Content-Length: 2\r\nExpect: 100-continue\r\n\r\n"
    with ThreadPoolExecutor() as callers, socket.create_connection(("127.0.0.1", urlsplit(node.url).port)) as upload:
        waiting = callers.submit(node.api.try_call, "slow", "go", wait="1h")
        eventually(node.api.instances)
        upload.sendall(head)
        assert upload.recv(4096).startswith(b"HTTP/1.1 100")

        node.signal(signal.SIGTERM)
        assert waiting.result().status_code == 202
        upload.sendall(b"42")
        assert upload.recv(4096).startswith(b"HTTP/1.1 202")

    assert node.wait() == 0
    assert "unanswered" not in node.log
    assert node.start().api.take("q")[0]["body"] == 42
    assert node.api.request("GET", waiting.result().headers["location"]).status_code == 202
