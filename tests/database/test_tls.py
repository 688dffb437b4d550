"""The parameters of a database URL protect the connection as they do in libpq, and its secrets stay out of the log."""

import itertools

import psycopg

from harness import Postgres, run_baton
from harness.namespace import AFAR, in_a_namespace
from harness.scenario import take_bodies
from harness.tls import Authority

MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"]


def connect(url, **env):
    return run_baton("token", "list", "--database-url", url, env={name: str(value) for name, value in env.items()})


def libpq_connects(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


def test_each_mode_and_root_lets_in_what_libpq_does(private_postgres, database, new_node, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    ours, theirs = Authority(tmp_path / "ours"), Authority(tmp_path / "theirs")
    server, client = ours.issue("127.0.0.1"), ours.issue("baton")
    client.key.chmod(0o600)
    plain = [f"{database.url}?sslmode={mode}&sslrootcert={ours.roots}" for mode in MODES]
    assert [connect(url).returncode == 0 for url in plain] == list(map(libpq_connects, plain))

    private_postgres.demand_certificates(server.certificate, server.key, ours.roots)

    def url(host, mode, roots):
        shown = f"sslcert={client.certificate}&sslkey={client.key}" + (f"&sslrootcert={roots}" if roots else "")
        return f"postgres://baton@{host}:{private_postgres.port}/{database.name}?sslmode={mode}&{shown}"

    cases = list(itertools.product(["127.0.0.1", "localhost"], MODES, [None, ours.roots, theirs.roots]))
    # The machine trusts the server's authority, which must not count when the URL names another.
    found = {case: connect(url(*case), SSL_CERT_FILE=ours.roots).returncode == 0 for case in cases}
    expected = {case: libpq_connects(url(*case)) for case in cases}
    assert found == {**expected, ("127.0.0.1", "verify-full", None): True}
    assert connect(url("127.0.0.1", "verify-full", "system"), SSL_CERT_FILE=ours.roots).returncode == 0
    assert connect(url("127.0.0.1", "verify-full", "system"), SSL_CERT_FILE=theirs.roots).returncode == 1

    api = new_node("--database-url", url("127.0.0.1", "verify-full", ours.roots)).start().api
    api.send("q", "x" * 3_000_000)
    assert take_bodies(api, "q") == ["x" * 3_000_000]


def test_channel_binding_that_is_required_is_refused(database):
    for refused in (
        connect(f"{database.url}?channel_binding=require"),
        connect(database.url, PGCHANNELBINDING="require"),
    ):
        assert (refused.returncode, "channel_binding is supported only as" in refused.stderr) == (1, True)
    assert connect(f"{database.url}?channel_binding=prefer").returncode == 0


def test_no_secret_of_the_url_or_the_password_file_is_logged(database, new_node, tmp_path):
    login, _, place = database.url.partition("@")
    password = login.rpartition(":")[2]
    passwords = tmp_path / "passwords"
    passwords.write_text(f"hunter2\n*:*:*:*:{password}\n")
    passwords.chmod(0o600)
    env = {"BATON_LOG": "trace", "PGPASSFILE": str(passwords)}

    node = new_node("--database-url", f"postgres://baton@{place}?api_key=hunter2&sslpassword=hunter2", env=env).start()
    mistyped = connect(f"{login}/hunter2@{place}", **env)

    assert "api_key" in node.log
    assert mistyped.returncode == 1
    assert [secret for secret in (password, "hunter2") if secret in node.log + mistyped.stderr] == []


def test_a_database_beyond_loopback_is_verified_unless_its_url_says_otherwise(tmp_path):
    in_a_namespace(connecting_from_afar, tmp_path)


def connecting_from_afar(folder):
    with Postgres(listen_addresses=f"127.0.0.1,{AFAR}") as postgres:
        url = postgres.create_database().url.replace("127.0.0.1", AFAR)
        postgres.admit(f"host all all {AFAR}/32 scram-sha-256")
        assert "beyond loopback is verified" in connect(url).stderr
        assert connect(f"{url}?sslmode=disable").returncode == 0

        ours = Authority(folder)
        server = ours.issue(AFAR)
        postgres.demand_certificates(server.certificate, server.key, ours.roots)
        postgres.admit(f"host all all {AFAR}/32 scram-sha-256")
        assert "invalid peer certificate" in connect(url).stderr
        assert connect(url, SSL_CERT_FILE=ours.roots).returncode == 0
        assert connect(f"{url}?sslrootcert={ours.roots}").returncode == 0
        assert connect(f"{url}?sslmode=require").returncode == 0
