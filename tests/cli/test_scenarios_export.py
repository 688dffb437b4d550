"""An instance's history, exported from a real server, replays on its definition and fails on one that differs."""

import re
import shutil

import pytest

from harness import EXAMPLES, eventually, run_baton
from harness.partner import Reply
from harness.scenario import process
from harness.system import ROOT


@pytest.fixture
def replay(node, tmp_path):
    def replayed(instance, *definitions):
        exported = run_baton("instances", "export", instance, "--url", node.url)
        assert exported.returncode == 0, exported.stderr
        (tmp_path / "case.test.xml").write_text(exported.stdout)
        flags = []
        for number, definition in enumerate(definitions):
            if isinstance(definition, str):
                (tmp_path / f"{number}.xml").write_text(definition)
            flags += ["--against", tmp_path / f"{number}.xml" if isinstance(definition, str) else definition]
        done = run_baton("test", tmp_path / "case.test.xml", *flags)
        return done.returncode, done.stdout + exported.stdout

    return replayed


def test_an_incident_replays_with_its_calls_settings_and_repairs_and_an_edit_shows(api, partner, replay):
    url = partner.on(
        "/pay", Reply(status=503), Reply({"error": "zip"}, 400), Reply("<ok/>", headers={"content-type": "text/xml"})
    )
    source = process(
        "shop",
        f"""<receive queue="orders" variable="order" headers="fields" selector="region = 'eu'" createInstance="yes">
          <correlation set="k" key=".correlationId" initiate="yes"/></receive>
        <invoke url="{url}?n=1" variable="paid" retry="50ms"><body>$order + {{limit: $settings.limit}}</body></invoke>
        <pick><onMessage operation="never"><correlation set="k" key=".body"/></onMessage>
          <onAlarm for="50ms"><assign variable="at">now</assign></onAlarm></pick>
        <receive operation="ask" headers="asked"><correlation set="k" key=".body"/></receive>
        <reply operation="ask"><body>{{by: $asked.http["x-user"], id: $instance.id}}</body></reply>
        <send topic="done" headers="fields"><body>$order</body></send>""",
    )
    api.deploy(source)
    api.put("settings/limit", 5)
    api.send("orders", {"note": "<&]]>\u0000\uffff é"}, correlationId="A<1>", **{"property.region": "eu"})
    [stuck] = eventually(lambda: api.instances(status="incident"))
    status, report = replay(stuck["id"], source)
    assert status == 0, report

    api.patch(f"instances/{stuck['id']}/variables", {"order": {"total": 12345678901234567890}})
    api.act(stuck["id"], "retry")
    assert api.call("shop", "ask", "A<1>", headers={"x-user": "ann"})["by"] == "ann"
    status, report = replay(stuck["id"], source)
    assert status == 0, report

    status, report = replay(stuck["id"], source.replace("$settings.limit", "6"))
    assert (status, "body.limit: expected 5, found 6" in report) == (1, True), report
    status, report = replay(stuck["id"], source.replace('topic="done"', 'topic="done" correlationId="other"'))
    assert (status, "correlationId: expected `A<1>`, found `other`" in report) == (1, True), report
    status, report = replay(stuck["id"], source.replace("</process>", '<send queue="refunds"/></process>'))
    assert (status, "a message on /queue/refunds" in report) == (1, True), report


def test_a_worker_that_starts_itself_again_replays_alone_with_its_answer_to_a_temporary_queue(api, replay):
    source = process(
        "down",
        """<receive queue="down" variable="n" headers="asked" createInstance="yes"/>
        <if><condition>$n > 0</condition>
          <send queue="down"><body>$n - 1</body></send><send to="{$asked.replyTo}"><body>"ok"</body></send></if>""",
    )
    api.deploy(source)
    assert api.post("queues/down/request", 1) == "ok"
    first = eventually(api.instances, lambda found: len(found) == 2)[-1]["id"]
    status, report = replay(first, source)
    assert status == 0, report
    assert replay(first, source.replace('"ok"', '"no"'))[0] == 1


def test_an_instance_that_waits_for_a_write_replays(api, replay):
    source = process("w", '<receive operation="go" createInstance="yes"/><write file="out/a"><body>1</body></write>')
    api.deploy(source)
    status, report = replay(api.call("w", "go", {})["instanceId"], source)
    assert status == 0, report


def test_a_ws_bpel_instance_replays_beside_its_descriptor_with_what_it_sent_its_partner(api, partner, tmp_path, node):
    folder = shutil.copytree(ROOT / "tests/fixtures/manual/orders", tmp_path / "orders")
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("guides/run-ws-bpel.md", "reference/ws-bpel.md"))
    blocks = re.findall(r"```xml\n(.*?)```", manual, re.DOTALL)
    message, descriptor = (next(block for block in blocks if mark in block) for mark in ("<message>", "<deployment"))
    (folder / "baton.xml").write_text(
        re.sub(r'https?://[^"]*/payments', partner.on("/p", Reply(status=202)), descriptor)
    )
    api.deploy_files({file.name: file.read_text() for file in folder.iterdir()})
    api.send("orders", message.replace(">2<", ">200<"), headers={"content-type": "application/xml"})
    api.take("stock.requests")
    [instance] = api.instances()

    exported = run_baton("instances", "export", instance["id"], "--url", node.url).stdout
    (folder / "case.test.xml").write_text(exported)
    done = run_baton("test", folder)
    assert done.returncode == 0, done.stdout + exported
    (folder / "case.test.xml").write_text(exported.replace(">200<", ">300<", 1))
    assert 'expected "200", found "300"' in run_baton("test", folder).stdout


def test_parallel_calls_get_their_own_answers_in_the_order_in_which_they_came(api, replay):
    source = process(
        "fan",
        """<receive operation="go" variable="items" createInstance="yes"/>
        <forEach in="$items" variable="item" parallel="yes" collect="$answer" into="answers">
          <invoke queue="work" variable="answer" timeout="1h"><body>$item</body></invoke></forEach>""",
    )
    api.deploy(source)
    instance = api.call("fan", "go", [1, 2, 3])["instanceId"]
    for request in reversed(api.take("work", 3)):
        api.send(request["replyTo"], bytes([request["body"], 255]))
    api.wait_for_status(instance)
    status, report = replay(instance, source)
    assert status == 0, report


def test_a_ws_bpel_instance_replays(api, replay):
    folder = ROOT / "cli/src/bench/bpel"
    api.deploy_files({name: (folder / name).read_text() for name in ("order.bpel", "shop.wsdl")})
    for operation, element in [("place", "order"), ("pay", "payment")]:
        body = f'<{element} xmlns="urn:baton:shop"><orderId>7</orderId></{element}>'
        instance = api.call("SoapOrder", operation, body, headers={"content-type": "application/xml"})["instanceId"]
    status, report = replay(instance, folder / "order.bpel")
    assert status == 0, report


@pytest.mark.parametrize("compensate", [False, True])
def test_a_termination_replays_with_or_without_compensation(api, replay, compensate):
    source = process(
        "trip",
        """<receive operation="go" createInstance="yes"/>
        <scope><compensationHandler><send queue="undone"/></compensationHandler><empty/></scope><wait for="1d"/>""",
    )
    api.deploy(source)
    instance = api.call("trip", "go", {})["instanceId"]
    api.act(instance, "terminate", {"compensate": compensate})
    status, report = replay(instance, source)
    assert (status, '<expectMessage queue="undone"' in report) == (0, compensate), report


def test_a_scheduled_run_replays(api, replay):
    api.deploy(EXAMPLES / "nightly-report.xml")
    api.post("schedules/nightly-report/run")
    [run] = eventually(lambda: api.instances(status="completed"))
    status, report = replay(run["id"], EXAMPLES / "nightly-report.xml")
    assert status == 0, report


def test_a_history_with_events_left_out_is_refused(api):
    rounds = '<forEach in="[range(1000)]" variable="n"><empty/></forEach>'
    api.deploy(process("long", f'<receive operation="go" createInstance="yes"/>{rounds}'))
    instance = api.wait_for_status(api.call("long", "go", {})["instanceId"])["id"]
    refused = api.request("GET", f"instances/{instance}/scenario")
    assert (refused.status_code, "more events than history keeps" in refused.text) == (409, True)


def test_messages_that_an_operator_delivered_replay_to_the_waits_that_took_them(api, replay):
    source = process(
        "picking",
        """<receive operation="open" createInstance="yes">
          <correlation set="order" key=".body" initiate="yes"/></receive>
        <receive queue="labels" variable="label" hold="0s"><correlation set="order" key=".body.id"/></receive>
        <forEach in='["A-100", "B-200"]' variable="line" parallel="yes"><scope><correlationSet name="line"/>
          <send queue="picks"><body>$line</body><correlation set="line" key=".body" initiate="yes"/></send>
          <receive operation="picked"><correlation set="line" key=".body"/></receive>
          <reply operation="picked"><body>{picked: $line}</body></reply>
        </scope></forEach>""",
    )
    api.deploy(source)
    instance = api.call("picking", "open", 4711)["instanceId"]
    api.send("labels", {"id": 4171})
    [dead] = eventually(lambda: api.items("unmatched", state="dead"))
    api.post(f"unmatched/{dead['number']}/deliver", {"instance": instance, "queue": dead["queue"]})
    api.call("picking", "picked", "B-20", wait="0s")
    [held] = api.items("unmatched")
    api.post(f"unmatched/{held['number']}/deliver", {"instance": instance, "keys": [{"set": "line", "key": ["B-200"]}]})

    status, report = replay(instance, source)
    assert (status, report.count("<deliver "), "<expectReply" in report) == (0, 2, True), report
    status, report = replay(instance, source.replace("{picked: $line}", "{picked: 1}"))
    assert (status, 'expected "B-200", found 1' in report) == (1, True), report
