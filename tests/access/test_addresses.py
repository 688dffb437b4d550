"""A server that listens on every address, in a network namespace that has only the loopback device."""

from contextlib import closing

from harness import Client, Clients, Node, run_baton
from harness.namespace import AFAR, in_a_namespace
from harness.tls import Authority


def test_any_address_beyond_loopback_demands_a_token_on_both_ports(tmp_path):
    in_a_namespace(demanding_a_token, tmp_path)


def test_beyond_loopback_a_token_needs_tls_or_leave_to_do_without(tmp_path):
    in_a_namespace(keeping_tokens_secret, tmp_path)


def demanding_a_token(folder):
    with closing(Node(folder, ["--stomp", "0.0.0.0:0"])) as node, closing(Clients()) as clients:
        node.start().wait_for_log("baton token create NAME")
        assert node.api.request("GET", "processes").status_code == 401
        assert node.api.request("POST", "tokens", {"name": "me", "role": "admin"}).status_code == 401
        wire = clients.wire(("127.0.0.1", node.stomp[1]), connects=False)
        wire.write("CONNECT")
        assert "expected a token" in wire.refusal().text

        token = run_baton("token", "create", "me", "--role", "admin", cwd=folder).stdout.strip()
        clients.wire(("127.0.0.1", node.stomp[1]), {"passcode": token}).send("/queue/q", "in")


def keeping_tokens_secret(folder):
    node = Node(folder, ["--listen", "0.0.0.0:0", "--stomp", "0.0.0.0:0"])

    def url(host=AFAR):
        return node.url.replace("0.0.0.0", host)

    with closing(node), closing(Clients()) as clients, closing(Client(url)) as afar:
        node.start()
        token = run_baton("token", "create", "me", "--role", "admin", cwd=folder).stdout.strip()
        bearer, env = {"authorization": f"Bearer {token}"}, {"BATON_TOKEN": token}

        for refused in (
            afar.request("GET", "processes", headers=bearer),
            afar.request("GET", "processes"),
            afar.request("POST", "session", {"token": token}),
            afar.request("POST", "/soap/Desk/guest", headers=bearer),
        ):
            assert (refused.status_code, "--allow-plaintext" in refused.text) == (403, True), refused.url
        wire = clients.wire((AFAR, node.stomp[1]), connects=False)
        wire.write("CONNECT", {"passcode": token})
        assert "--allow-plaintext" in wire.refusal().text
        assert afar.request("GET", "/health/ready").status_code == 200
        assert run_baton("processes", "--url", url("127.0.0.1"), env=env).returncode == 0
        node.wait_for_log("Tokens from other machines are refused")

        node.args.append("--allow-plaintext")
        node.restart()
        clients.wire((AFAR, node.stomp[1]), {"passcode": token}).send("/queue/q", "in")
        for command in (
            ["processes", "--url", url()],
            ["demo", "--duration=1ms", "--url", url()],
            ["bench", "straight", "--url", url()],
            ["bench", "queue", "--url", url("127.0.0.1"), "--stomp", f"{AFAR}:{node.stomp[1]}"],
        ):
            kept = run_baton(*command, env=env)
            assert (kept.returncode, "--allow-plaintext" in kept.stderr) == (2, True), command
        assert run_baton("processes", "--url", url(), "--allow-plaintext", env=env).returncode == 0

        identity = Authority(folder).issue("server")
        node.args[-1:] = ["--tls-cert", identity.certificate, "--tls-key", identity.key]
        node.restart()
        assert afar.request("GET", "processes", headers=bearer).status_code == 200
