"""What counts as a change in a deployment, and whose deployment stays."""

import json

from harness import eventually, run_baton
from harness.scenario import process

CHECKER = process(
    "checker", '<receive operation="go" variable="m" schema="in/s.json" createInstance="yes"/>'
    '<validate variable="m" schema="out/s.json"/>',
)  # fmt: skip
TEXT, ANYTHING = json.dumps({"type": "string"}), json.dumps({})


def answering(word, name="greeter"):
    receive = '<receive operation="ask" createInstance="yes"/>'
    return process(name, f'{receive}<reply operation="ask"><body>"{word}"</body></reply>')


def checker(folder, own, first, second):
    return {f"{folder}{own}": CHECKER, f"{folder}in/s.json": first, f"{folder}out/s.json": second}


def test_two_files_of_one_name_that_swap_their_contents_are_a_new_version(api):
    api.deploy_files(checker("", "p.xml", TEXT, ANYTHING))
    assert api.try_call("checker", "go", 7).status_code == 422

    assert api.deploy_files(checker("", "p.xml", ANYTHING, TEXT))["processes"][0]["version"] == 2

    assert api.try_call("checker", "go", 7).status_code == 202


def test_the_same_files_are_no_new_version_in_any_folder_and_whatever_fingerprint_is_stored(node, database):
    node.api.deploy_files(checker("", "p.xml", TEXT, ANYTHING))
    database.query("update baton.process_versions set fingerprint = 'by another rule'")

    again = node.restart().api.deploy_files(checker("shop/v2/", "renamed.xml", TEXT, ANYTHING))

    assert again["processes"] == [{"name": "checker", "version": 1}]


def test_a_restart_leaves_a_version_that_was_deployed_by_hand_until_the_files_change(start_node, tmp_path):
    file = tmp_path / "greeter.xml"
    file.write_text(answering("shipped"))
    node = start_node("--deploy", file)
    node.api.deploy(answering("repaired"))

    assert node.restart().api.call("greeter", "ask") == "repaired"
    node.wait_for_log("those of its version 1, and version 2 was deployed by hand")

    for word in ("next release", "shipped"):
        file.write_text(answering(word))
        assert node.restart().api.call("greeter", "ask") == word


def test_a_deployment_by_hand_counts_even_if_a_server_had_deployed_the_same_files(start_node, tmp_path):
    old, new = tmp_path / "old.xml", tmp_path / "new.xml"
    old.write_text(answering("shipped"))
    new.write_text(answering("repaired"))
    node = start_node("--deploy", old)
    start_node("--deploy", new).stop()

    assert node.api.deploy(new)["processes"] == [{"name": "greeter", "version": 2}]

    assert node.restart().api.call("greeter", "ask") == "repaired"


def test_a_client_can_go_back_to_the_files_of_an_earlier_version(start_node, tmp_path):
    file = tmp_path / "greeter.xml"
    file.write_text(answering("shipped"))
    node = start_node("--deploy", file)
    node.api.deploy(answering("repaired"))

    assert run_baton("deploy", file, "--url", node.url).returncode == 0

    assert node.api.call("greeter", "ask") == "shipped"


def test_saving_one_watched_process_does_not_undo_another_that_was_deployed_by_hand(start_node, tmp_path):
    for name in ("one", "other"):
        (tmp_path / f"{name}.xml").write_text(answering("first", name))
    api = start_node("--deploy", tmp_path, "--watch").api
    api.deploy(answering("repaired", "other"))

    (tmp_path / "one.xml").write_text(answering("second", "one"))

    eventually(lambda: api.call("one", "ask") == "second")
    assert api.call("other", "ask") == "repaired"


def test_bench_and_demo_leave_a_users_processes_and_queues_alone(node, api):
    names = ["order", "quote", "ask", "replier", "collect", "SoapOrder", "SoapQuote"]
    queues = ["questions", "replier.in", "answers", "results", "parts", "batches"]
    api.deploy_files({f"{name}.xml": answering("mine", name) for name in names})
    for queue in queues:
        api.send(queue, "mine")
    briefly = ["--clients=1", "--warmup=0s", "--duration=2s"]

    for workload in ("straight", "correlate", "soap-straight", "soap-correlate"):
        run_baton("bench", workload, "--url", node.url, *briefly)
    demo = run_baton("demo", "--url", node.url, "--duration", "500ms")

    assert [(api.process(name)["version"], api.instances(process=name)) for name in names] == [(1, [])] * len(names)
    assert [[one["body"] for one in api.browse(queue)] for queue in queues] == [["mine"]] * len(queues)
    assert demo.returncode == 0, demo.stderr
    assert sum(one["name"].startswith("baton-bench-") for one in api.items("processes")) == 4
