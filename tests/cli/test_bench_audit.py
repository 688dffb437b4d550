"""`baton bench` counts only what it can verify. A scripted server plays Baton, honestly or with one flaw."""

import json

import pytest

from harness import EXAMPLES, Reply, run_baton

QUOTE = "/api/v1/processes/baton-bench-quote/operations/quote"
PLACE = "/api/v1/processes/baton-bench-order/operations/place"
PAY = "/api/v1/processes/baton-bench-order/operations/pay"
INSTANCES = "/api/v1/instances/*"


def price(request):
    cart = request.json()
    net = sum(item["price"] * item["quantity"] for item in cart["items"])
    quote = {"customer": cart["customer"], "total": net if net >= 100 else net + 5}
    return Reply(quote, headers={"Baton-Instance-Id": cart["customer"]})


def accept(outcome):
    return lambda request: Reply({"outcome": outcome, "instanceId": request.json()["orderId"]}, 202)


def count(partner, path, lost=0):
    return lambda _: Reply({"counts": {"completed": 100 + max(0, len(partner.requests(path)) - lost)}})


@pytest.fixture
def server(partner):
    partner.on("/api/v1/deployments", Reply({}, 201))
    partner.on(QUOTE, price)
    partner.on(PLACE, accept("started"))
    partner.on(PAY, accept("delivered"))
    partner.on("/api/v1/processes/baton-bench-quote", count(partner, QUOTE))
    partner.on("/api/v1/processes/baton-bench-order", count(partner, PAY))
    partner.on(INSTANCES, Reply({"status": "completed", "variables": {"total": 28, "outcome": "paid"}}))
    return partner


def bench(server, workload, *flags):
    return run_baton("bench", workload, "--url", server.url, "--clients=3", "--warmup=100ms", "--duration=1s", *flags)


@pytest.mark.parametrize(("workload", "file", "last"), [("straight", "quote", QUOTE), ("correlate", "order", PAY)])
def test_an_honest_server_gets_a_figure_no_higher_than_the_work_it_did(server, workload, file, last):
    result = bench(server, workload, "--json")

    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    example = (EXAMPLES / f"{file}.xml").read_bytes().replace(b'<process name="', b'<process name="baton-bench-')
    assert example in server.requests("/api/v1/deployments")[0].body
    assert 0 < report["perSecond"] == report["completed"] < len(server.requests(last))
    assert 0 < report["latencyMs"]["p50"] <= report["latencyMs"]["p99"] <= report["latencyMs"]["max"]
    assert report["readBack"] == sum("/instances/" in request.path for request in server.requests()) > 0


def test_two_runs_share_no_key(server):
    for _ in range(2):
        assert "instances/s" in bench(server, "correlate").stdout

    keys = [request.json()["orderId"] for request in server.requests(PLACE)]
    assert len(keys) == len(set(keys))


@pytest.mark.parametrize(
    ("workload", "path", "flaw", "complaint"),
    [
        ("straight", QUOTE, Reply({"customer": "someone", "total": 1}), "expected the total 28"),
        ("straight", QUOTE, Reply({"detail": "too busy"}, 503), "too busy"),
        ("straight", QUOTE, Reply(hang_up=True), f"no answer from {QUOTE}"),
        ("correlate", PLACE, accept("held"), "expected a started instance"),
        ("correlate", PAY, Reply({"outcome": "delivered", "instanceId": "other"}, 202), "expected a delivery"),
        ("correlate", INSTANCES, Reply({"status": "running", "variables": {"outcome": "paid"}}), "completed with"),
        ("correlate", INSTANCES, Reply({"status": "completed", "variables": {"outcome": "expired"}}), "right result"),
    ],
)
def test_a_wrong_answer_is_an_error_and_not_a_figure(server, workload, path, flaw, complaint):
    server.on(path, flaw)

    result = bench(server, workload)

    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr


def test_one_instance_missing_from_the_servers_count_is_an_error(server):
    server.on("/api/v1/processes/baton-bench-order", count(server, PAY, lost=1))

    result = bench(server, "correlate")

    paid = len(server.requests(PAY))
    assert (result.returncode, result.stdout) == (1, "")
    assert f"completed {paid} instances, but the server counts {paid - 1}" in result.stderr


@pytest.mark.parametrize("workload", ["soap-straight", "soap-correlate"])
def test_the_standard_workloads_run_on_a_real_server(node, workload):
    done = run_baton("bench", workload, "--url", node.url, "--clients=2", "--warmup=0s", "--duration=2s", "--json")

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["readBack"] > 0
