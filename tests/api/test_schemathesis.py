"""Requests generated from the OpenAPI document get no 5xx, and only answers that the document describes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ROOT, unfinished
from harness.node import environment

# `make fuzz-api` asks for more.
EXAMPLES = os.getenv("API_EXAMPLES", "5")
PHASES = os.getenv("API_PHASES", "fuzzing")
CONFORMING = ["status_code", "content_type", "response_headers", "response_schema"]
CHECKS = ",".join(["not_a_server_error", "no_soap_server_fault", *(f"{part}_conformance" for part in CONFORMING)])
# A request that no worker answers is meant to end in a 504. SOAP 1.1 has a 500 for the caller's mistakes too, so a hook
# checks whose fault it was.
CONFIG = """
[[operations]]
include-path-regex = "/request$"
checks.not_a_server_error.expected-statuses = ["2xx", "4xx", "504"]

[[operations]]
include-path-regex = "^/soap/"
checks.not_a_server_error.expected-statuses = ["2xx", "4xx", "500"]
"""


@pytest.mark.timeout(3600 if "API_EXAMPLES" in os.environ else 300)
@pytest.mark.long
def test_schemathesis_finds_nothing(start_node, tmp_path):
    # Or the first token that it makes would shut it out.
    node = start_node("--allow-anonymous")
    api = node.api
    unfinished.begin(api)
    job = api.post("jobs", {"action": "suspend"}, process="batch")
    api.deploy_library("codes", {"codes.csv": "a"})
    known = {
        "libraries": ["codes"],
        "processes": ["order", "Claim", "trip"],
        "operations": ["place", "pay"],
        "versions": ["1", "2"],
        "instances": [one["id"] for one in api.instances()],
        "queues": ["plain", "DLQ.strict", "audit"],
        "subscriptions": ["audit"],
        "schedules": ["nightly"],
        "jobs": [job["id"]],
    }
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    flags = [f"--checks={CHECKS}", f"--phases={PHASES}", f"--max-examples={EXAMPLES}", "--seed=1", "--warnings=off"]
    # The event stream never ends.
    flags += [
        "--exclude-path=/api/v1/events",
        "--max-redirects=0",
        "--request-timeout=60",
        "--suppress-health-check=all",
    ]
    hooks = {"SCHEMATHESIS_HOOKS": "harness.schemathesis_hooks", "PYTHONPATH": str(ROOT / "tests")}

    done = subprocess.run(
        [Path(sys.executable).with_name("schemathesis"), "run", f"{node.url}/openapi.json", *flags],
        env=environment({**hooks, "KNOWN": json.dumps(known)}),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    print(done.stdout, done.stderr)
    assert done.returncode == 0
