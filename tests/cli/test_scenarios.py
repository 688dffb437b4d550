"""`baton test`: scenarios in virtual time, what it says when one fails, and the search for races."""

import re
import shutil
from xml.etree import ElementTree

import pytest

from harness import EXAMPLES, run_baton
from harness.scenario import process
from harness.system import ROOT

ORDER = (EXAMPLES / "order.xml").read_text()
PLACE = '<send operation="place">{"orderId": 1}</send>'
PAY = '<send operation="pay">{"orderId": 1}</send>'
KEY = '<correlation set="k" key=".body.orderId"/>'
START = """<receive operation="place" variable="order" createInstance="yes">
  <correlation set="k" key=".body.orderId" initiate="yes"/></receive>"""
CALLER = process(
    "p",
    f"""{START}
    <invoke name="charge" url="http://bank.invalid/pay?order={{$order.orderId}}" variable="paid"
            timeout="5s" retry="1m">
      <header name="X-Shop">"tea"</header><body>$order</body></invoke>
    <send queue="out" type="paid"><property name="n">2</property><body>$paid</body></send>
    <reply operation="place"><body>$paid</body></reply>""",
)


@pytest.fixture
def play(tmp_path):
    def played(source, steps, *flags):
        (tmp_path / "p.xml").write_text(source)
        body = steps if "<scenario " in steps else f'<scenario name="it">\n{steps}</scenario>'
        (tmp_path / "p.test.xml").write_text(f"<scenarios>{body}</scenarios>")
        return run_baton("test", *flags, cwd=tmp_path)

    return played


def passes(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def fails(done):
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stdout


def test_the_examples_scenarios_pass_in_any_order_and_reach_every_activity_of_every_example():
    report = passes(run_baton("test", EXAMPLES, "--explore", "--max-orders", "30"))
    reached = int(re.search(r"0 failed\. All (\d+) activities were reached", report)[1])
    tested = {file.with_name(file.name.replace(".test", "")) for file in EXAMPLES.rglob("*.test.xml")}
    whole_folders = {file.parent for file in EXAMPLES.rglob("*.test.xml") if '<deploy path="."/>' in file.read_text()}
    sources = [file for file in EXAMPLES.rglob("*.xml") if "urn:baton:process" in file.read_text()]
    assert [file.name for file in sources if file not in tested and file.parent not in whole_folders] == []
    assert reached > 3 * len(sources)


def test_a_failure_shows_its_line_the_difference_and_the_path_taken(play):
    expectation = '<expectInstance><variable name="order">{"orderId": 2, "note": "x"}</variable></expectInstance>'
    report = fails(play(ORDER, f'{PLACE}\n<advance by="30d"/>\n{expectation}'))
    assert "p.test.xml:4: an instance of order is completed" in report
    assert '$order.orderId: expected 2, found 1\n$order.note: expected "x", found nothing' in report
    assert re.search(r"\+1h +pick at line 6 +timer fired\n +\+1h +assign at line 12 +\$outcome = \"expired\"", report)
    assert "No scenario reached 1 of 4 activities:\n  p.xml:9: assign" in report


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ('<expectMessage queue="elsewhere"/>', "found none\nmessages went to /queue/out"),
        ('<expectMessage queue="out" none="yes"/>', "expected no message on /queue/out, found one"),
        ('<expectMessage queue="out"/><expectMessage queue="out"/>', "found none"),
        ('<expectMessage queue="out" type="owed"/>', "type: expected `owed`, found `paid`"),
        ('<expectMessage queue="out"><property name="n">3</property></expectMessage>', "expected `3`, found `2`"),
        ('<expectMessage queue="out">{"ok": true}</expectMessage>', "body.items: expected nothing, found [1,2]"),
        ('<expectReply match="part">{"items": [1, 3]}</expectReply>', "body.items[1]: expected 3, found 2"),
        ('<expectReply faultName="broke"/>', "faultName: expected `broke`, found nothing"),
        ('<expectCall url="*/refund"/>', 'calls went to (url="http://bank.invalid/pay?order=1" method="POST")'),
        ('<expectCall><header name="x-shop">"jam"</header></expectCall>', "expected `jam`, found `tea`"),
        ('<expectInstance status="running"/>', "status: expected `running`, found `completed`"),
        ('<expectInstance waitingAt="charge"/>', "it does not wait at charge"),
        ('<expectInstance key="2"/>', 'there is no instance of p with the key "2"'),
        ('<expectInstance count="2"/>', "expected 2 such instances, found 1"),
        ('<expectInstance><variable name="payd">null</variable></expectInstance>', "has no variable $payd"),
        ('<send operation="plaec"/>', 'refused with 404: the process "p" has no operation "plaec"'),
        ('<send operation="place" refused="409">{"orderId": 2}</send>', "expected a refusal with 409"),
        ('<send operation="place" outcome="held">{"orderId": 2}</send>', "expected the outcome held, found started"),
        ('<send queue="nobody"/>', "no deployed process takes messages from /queue/nobody"),
        ('<advance to="2001-01-01"/>', "time cannot go back"),
        ('<expectReply operation="palce" none="yes"/>', 'no deployed process has the operation "palce"'),
        ("<expectCall/><expectReply/><expectNothingElse/>", "was expected\na message on /queue/out: {"),
        ('<operate action="retry"/>', "expected a live instance"),
    ],
)
def test_a_step_that_does_not_hold_fails_and_says_why(play, steps, words):
    assert words in fails(play(CALLER, f'<stub url="*/pay">{{"ok": true, "items": [1, 2]}}</stub>{PLACE}{steps}'))


def test_a_call_waits_for_its_stub_and_times_out_without_one(play):
    answered = """<advance by="4s"/><stub times="1" status="503"/><advance by="1m"/>
        <stub after="4s">10.10</stub><expectReply none="yes"/><advance by="4s"/><expectReply>10.1</expectReply>"""
    passes(play(CALLER, PLACE + answered))

    silent = f'{PLACE}<stub after="6s"/><advance by="70s"/>'
    assert "has an incident at charge, with timeout" in fails(play(CALLER, silent))
    passes(play(CALLER, f'{silent}<expectInstance status="incident" faultName="timeout"/><expectReply status="500"/>'))


def test_a_call_that_was_passed_over_still_counts_as_made(play):
    source = process("p", f'{START}<invoke queue="charge"/><invoke queue="ship"/>')
    steps = f'<stub/>{PLACE}<expectCall queue="ship"/>'
    assert "found one" in fails(play(source, f'{steps}<expectCall queue="charge" none="yes"/>'))
    assert 'a call to queue="charge"' in fails(play(source, f"{steps}<expectNothingElse/>"))


def test_a_foreseen_incident_does_not_excuse_the_next(play):
    source = process("p", START + '<assign variable="n">"x" | tonumber</assign>' * 2)
    assert "has an incident" in fails(
        play(source, f'{PLACE}<expectInstance status="incident"/><operate action="skip"/>')
    )


def test_a_called_process_is_stubbed_or_else_deployed(play, tmp_path):
    (tmp_path / "bank.xml").write_text(
        process("bank", '<receive operation="pay" createInstance="yes"/><reply operation="pay"><body>1</body></reply>')
    )
    call = (
        '<invoke process="bank" operation="pay" variable="n"><catch faultName="broke"><assign variable="n">0</assign>'
    )
    source = process("p", f'{START}{call}</catch></invoke><reply operation="place"><body>$n</body></reply>')
    scenarios = f"""<deploy path="p.xml"/><deploy path="bank.xml"/>
        <scenario name="real">{PLACE}<expectReply>1</expectReply><expectInstance process="bank"/></scenario>
        <scenario name="stub"><stub process="bank" faultName="broke"/>{PLACE}<expectReply>0</expectReply></scenario>"""
    assert "2 passed" in passes(play(source, scenarios))


def test_ws_bpel_takes_and_expects_xml_whatever_its_prefixes(tmp_path):
    shutil.copytree(ROOT / "cli/src/bench/bpel", tmp_path, dirs_exist_ok=True)
    item = "<item><price>10</price><quantity>2</quantity></item>"
    scenario = f"""<scenarios><scenario name="it">
        <send operation="quote">
          <body><cart xmlns="urn:baton:shop"><customer>Ada</customer>{item * 2}</cart></body></send>
        <expectReply><body><q:quote xmlns:q="urn:baton:shop">
          <q:customer>Ada</q:customer> <q:total>TOTAL</q:total></q:quote></body></expectReply></scenario></scenarios>"""
    (tmp_path / "quote.test.xml").write_text(scenario.replace("TOTAL", "45"))
    passes(run_baton("test", tmp_path / "quote.bpel"))
    (tmp_path / "quote.test.xml").write_text(scenario.replace("TOTAL", "46"))
    assert 'body/quote/total: expected "46", found "45"' in fails(run_baton("test", tmp_path))


def test_every_mistake_in_a_scenario_file_is_reported_on_its_line(play):
    steps = '<sned/>\n<send operation="place">{orderId: 1}</send>\n<advance by="soon"/>\n<expectInstance staus="x"/>'
    report = fails(play(ORDER, steps))
    for line, words in [(2, "did you mean `send`"), (3, "expected JSON"), (4, "a duration"), (5, "mean `status`")]:
        assert re.search(rf"{words}.*\n.*p\.test\.xml:{line}:", report), report


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_scenario_file_may_be_saved_as_windows_does(tmp_path, encoding):
    shutil.copy(EXAMPLES / "order.xml", tmp_path)
    (tmp_path / "order.test.xml").write_text((EXAMPLES / "order.test.xml").read_text(), encoding, newline="\r\n")
    assert "4 passed" in passes(run_baton("test", tmp_path))


def test_results_are_written_as_junit(play, tmp_path):
    scenarios = f"""<scenario name="good &lt;1&gt;">{PLACE}</scenario>
        <scenario name="bad">{PLACE}<expectInstance status="completed"/></scenario>"""
    fails(play(ORDER, scenarios, "--junit", "results.xml"))
    root = ElementTree.parse(tmp_path / "results.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    good, bad = root.iter("testcase")
    assert (good.get("name"), len(good)) == ("good <1>", 0)
    assert "expected `completed`, found `running`" in bad.find("failure").text
    assert "1 passed, 0 failed" in passes(play(ORDER, scenarios, "--only", "good"))


def test_finding_no_scenario_is_a_failure(tmp_path):
    done = run_baton("test", tmp_path)
    assert (done.returncode, "has no *.test.xml file" in done.stderr) == (1, True)


def replay_of(report):
    return re.search(r"<scenario .*?</scenario>", report, re.DOTALL)[0]


def test_exploring_finds_a_planted_race_between_a_timer_and_a_message(play):
    # The late branch waits for a cancellation that is only ever sent to orders that were not paid.
    def source(late):
        return process(
            "p",
            f"""{START}<pick><onMessage operation="pay">{KEY}</onMessage>
            <onAlarm for="1d"><pick name="late"><onMessage operation="cancel">{KEY}</onMessage>{late}</pick></onAlarm>
            </pick>""",
        )

    passes(play(source(""), PLACE + PAY))
    report = fails(play(source(""), PLACE + PAY, "--explore"))
    assert "an instance of p waits for a message on operation cancel (late)" in report
    assert re.search(r'"place".*\n.*<advance by="1d"/>\n.*"pay"', replay_of(report))
    assert "not everything comes to an end" in fails(play(source(""), replay_of(report)))

    repaired = source(f'<onMessage operation="pay">{KEY}</onMessage>')
    passes(play(repaired, replay_of(report)))
    assert re.search(r"\(all \d+ orders\)", passes(play(repaired, PLACE + PAY, "--explore")))


def test_exploring_finds_a_request_that_goes_unanswered(play):
    def source(hold):
        asked = f'<onEvent operation="ask" {hold}>{KEY}<reply operation="ask"/></onEvent>'
        return process(
            "p", f'{START}<scope><eventHandlers>{asked}</eventHandlers><receive operation="pay">{KEY}</receive></scope>'
        )

    steps = PLACE + '<send operation="ask">{"orderId": 1}</send>' + PAY
    assert "a request to ask gets no reply" in fails(play(source('hold="1h"'), steps, "--explore"))
    for hold in ("", 'hold="0s"'):
        passes(play(source(hold), steps, "--explore"))


def test_exploring_finds_a_queued_request_that_nobody_takes(play):
    source = process("p", f'{START}<pick><onMessage queue="ask">{KEY}</onMessage><onAlarm for="1d"/></pick>')
    steps = PLACE + '<send queue="ask" replyTo="/queue/mine">{"orderId": 1}</send>'
    assert "a request on /queue/ask gets no reply" in fails(play(source, steps, "--explore"))


def test_exploring_keeps_to_its_bound_and_says_what_it_left_out(play):
    again = PAY.replace("<send", '<send refused="409"')
    assert "the nearest 3 orders" in passes(play(ORDER, PLACE + PAY + again, "--explore", "--max-orders", "3"))
    waits = process("p", f'{START}<receive operation="pay">{KEY}</receive>')
    assert "not explored, since even as written an instance of p waits" in passes(play(waits, PLACE, "--explore"))
