"""BPEL4WS 1.1 and the 2004 draft."""

from harness.counter import check, fault, part, post, word, wsdl
from harness.partner import Reply

BPEL4WS = "http://schemas.xmlsoap.org/ws/2003/03/business-process/"
DRAFT = "http://schemas.xmlsoap.org/ws/2004/03/business-process/"
KEY = """<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:key" xmlns:k="urn:key"
    xmlns:t="urn:t" xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:bpws="{}">
  <bpws:property name="title" type="x:string"/>
  <bpws:propertyAlias propertyName="k:title" messageType="t:Slip" part="list" query="/list/title"/>
</definitions>"""


def project(body: str, depot="http://127.0.0.1:9/depot", namespace=BPEL4WS) -> dict[str, str]:
    process = f"""<process name="Clerk" targetNamespace="urn:p" xmlns:t="urn:t" xmlns:k="urn:key" xmlns="{namespace}"
        xmlns:bpws="{namespace}" abstractProcess="no" suppressJoinFailure="yes">
      <partnerLinks><partnerLink name="in" partnerLinkType="t:Counter" myRole="r"/>
        <partnerLink name="depot" partnerLinkType="t:Depot" partnerRole="r"/></partnerLinks>
      <partners><partner name="all"><partnerLink name="in"/></partner></partners>
      <variables><variable name="in" messageType="t:Slip"/><variable name="the.answer" messageType="t:Slip"/>
        <variable name="refusal" messageType="t:Refusal"/></variables>
      <correlationSets><correlationSet name="key" properties="k:title"/></correlationSets>
      <sequence>
        <receive partnerLink="in" portType="t:Counter" operation="ask" variable="in" createInstance="yes">
          <correlations><correlation set="key" initiate="yes"/></correlations></receive>
        <assign><copy><from variable="in"/><to variable="the.answer"/></copy></assign>
        {body}
        <reply partnerLink="in" portType="t:Counter" operation="ask" variable="the.answer"/>
      </sequence>
    </process>"""
    if namespace == DRAFT:
        process = process.replace("the.answer", "answer")
    return {"t.wsdl": wsdl(depot), "key.wsdl": KEY.format(namespace), "clerk.bpel": process}


def say(expression: str, inside: str = "", attributes: str = "") -> str:
    """Adds to the word of the answer."""
    so_far = "bpws:getVariableData('the.answer', 'word')"
    return f"""<assign {attributes}>{inside}<copy><from expression="concat({so_far}, ' ', {expression})"/>
        <to variable="the.answer" part="word"/></copy></assign>"""


TITLE = "<title>a</title>"


def test_switches_loops_links_and_copies_run_without_a_warning(node, tmp_path):
    count = "count(bpws:getVariableData('in', 'list', '/list/line'))"
    files = project(f"""
        <switch>
          <case condition="{count} = 0">{say("'none'")}</case>
          <case condition="{count} = 2">{
        say("bpws:getVariableData('in', 'list', concat('/list/line[', 2, ']'))")
    }</case>
          <otherwise><terminate/></otherwise>
        </switch>
        <while condition="string-length(bpws:getVariableData('the.answer', 'word')) &lt; 9">{say("'+'")}</while>
        <wait for="'PT0S'"/>
        <flow><links><link name="yes"/><link name="no"/><link name="late"/></links>
          <empty><source linkName="yes"/><source linkName="no" transitionCondition="false()"/>
            <source linkName="late"/></empty>
          {
        say(
            "'both'",
            '<target linkName="yes"/><target linkName="no"/>',
            '''joinCondition="bpws:getLinkStatus('yes') and bpws:getLinkStatus('no')" ''',
        )
    }
          {say("'linked'", '<target linkName="late"/>')}
        </flow>
        <assign>
          <copy><from><list xmlns=""><title>new</title><line/></list></from>
            <to variable="the.answer" part="list"/></copy>
          <copy><from variable="in" part="list" query="/title"/>
            <to variable="the.answer" part="list" query="/t:anything/line"/></copy>
        </assign>""")
    assert "warning[" not in check(tmp_path, files)
    node.api.deploy_zip(files)

    answer = post(node, "tea", f"{TITLE}<line>x</line><line>y</line>")

    assert word(answer) == "tea y + + linked"
    assert [child.text for child in part(answer, "list")] == ["new", "a"]
    assert word(post(node, "tea", "<title>b</title>")) == "tea none + linked"
    assert post(node, "tea", "<title>c</title><line/>").status_code == 500


def test_handlers_fill_the_variables_around_them_and_know_the_old_faults(node, partner):
    depot = partner.on("/depot", Reply(fault("<t:reason>closed</t:reason>"), 500, {"content-type": "text/xml"}))
    body = f"""
        <scope variableAccessSerializable="yes">
          <faultHandlers><catch faultName="t:refused" faultVariable="refusal"><compensate scope="booked"/></catch>
          </faultHandlers>
          <sequence>
            <scope name="booked"><compensationHandler>{say("'undone'")}</compensationHandler><empty/></scope>
            <invoke partnerLink="depot" portType="t:Depot" operation="ask" inputVariable="in" outputVariable="in">
              <correlations><correlation set="key" pattern="out"/></correlations></invoke>
          </sequence>
        </scope>
        {say("bpws:getVariableData('refusal', 'p', '/t:reason')")}
        <scope><faultHandlers><catch faultName="bpws:selectionFailure">{say("'missing'")}</catch></faultHandlers>
          <flow>
            <scope><faultHandlers><catch faultName="bpws:forcedTermination">{say("'stopped'")}</catch></faultHandlers>
              <wait for="'PT1H'"/></scope>
            <sequence><wait for="'PT0.01S'"/>{say("bpws:getVariableData('in', 'list', '/list/line')")}</sequence>
          </flow>
        </scope>"""
    node.api.deploy_zip(project(body, depot))

    assert word(post(node, "tea", TITLE)) == "tea undone closed stopped missing"


def test_an_event_handler_takes_its_message_into_a_declared_variable(node):
    body = f"""<scope>
          <faultHandlers><catch faultName="t:told"><empty/></catch></faultHandlers>
          <eventHandlers>
            <onMessage partnerLink="in" portType="t:Counter" operation="tell" variable="in">
              <correlations><correlation set="key"/></correlations><throw faultName="t:told"/></onMessage>
            <onAlarm for="'PT1H'"><terminate/></onAlarm>
          </eventHandlers>
          <wait for="'PT2H'"/>
        </scope>{say("bpws:getVariableData('in', 'word')")}"""
    node.api.deploy_zip(project(body))

    assert post(node, "cake", TITLE, operation="tell").status_code == 202
    assert word(post(node, "tea", TITLE)) == "tea cake"


def test_the_draft_may_mix_the_syntax_of_both_editions(node):
    body = """<switch><case><condition>$in.word = 'tea'</condition>
        <assign><copy><from><expression>concat($in.word, 'pot')</expression></from>
          <to variable="answer" part="list" query="title"/></copy></assign></case></switch>"""
    node.api.deploy_zip(project(body, namespace=DRAFT))

    assert part(post(node, "tea", TITLE), "list/title").text == "teapot"


def test_an_error_is_at_its_line_in_the_file_as_it_was_written(tmp_path):
    files = project("""<switch><case condition="true()"><empty/></case>
        <case condition="1 +"><empty/></case></switch>""")
    line = next(n for n, text in enumerate(files["clerk.bpel"].splitlines(), 1) if "1 +" in text)

    output = check(tmp_path, files)

    assert "error[invalidExpression]" in output
    assert f"clerk.bpel:{line}:9" in output
