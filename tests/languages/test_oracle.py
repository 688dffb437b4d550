"""Oracle's language: its operations, functions, subprocesses, assertions, timeouts and fault policies."""

from xml.etree import ElementTree

import httpx
import pytest

from harness.client import ApiError
from harness.partner import Reply

JAVA = "http://www.oracle.com/XSL/Transform/java/oracle.tip"
PREFIXES = f"""xmlns:t="urn:till" xmlns:xsd="http://www.w3.org/2001/XMLSchema"
    xmlns:bpelx="http://schemas.oracle.com/bpel/extension" xmlns:ora="http://schemas.oracle.com/xpath/extension"
    xmlns:xp20="{JAVA}.pc.services.functions.Xpath20" xmlns:oraext="{JAVA}.pc.services.functions.ExtFunc"
    xmlns:dvm="{JAVA}.dvm.LookupValue" """
BPEL = 'xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable"'
WSDL = f"""<definitions targetNamespace="urn:till" xmlns="http://schemas.xmlsoap.org/wsdl/" {PREFIXES}
    xmlns:plnk="http://docs.oasis-open.org/wsbpel/2.0/plnktype">
  <types><xsd:schema targetNamespace="urn:till" elementFormDefault="qualified">
    <xsd:element name="bill"><xsd:complexType><xsd:sequence>
      <xsd:element name="line" type="xsd:string" maxOccurs="unbounded"/>
      <xsd:element name="tip" type="xsd:string" minOccurs="0"/>
    </xsd:sequence></xsd:complexType></xsd:element>
    <xsd:element name="badge" type="xsd:string"/>
  </xsd:schema></types>
  <message name="Bill"><part name="p" element="t:bill"/></message>
  <portType name="Till">
    <operation name="ring"><input message="t:Bill"/><output message="t:Bill"/></operation>
    <operation name="pay"><input message="t:Bill"/></operation>
  </portType>
  <plnk:partnerLinkType name="Link"><plnk:role name="till" portType="t:Till"/></plnk:partnerLinkType>
</definitions>"""
COMPOSITE = """<composite name="Shop" revision="2.1" xmlns="http://xmlns.oracle.com/sca/1.0">
  <component name="Till"><implementation.bpel src="BPEL/Till.bpel"/>
    <property name="bpel.preference.town">Leith</property>
  </component>
</composite>"""
CALL = '<invoke partnerLink="bank" operation="ring" inputVariable="in" outputVariable="out" {}>{}</invoke>'
ENVELOPE = (
    '<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/"><e:Header>{}</e:Header>'
    "<e:Body>{}</e:Body></e:Envelope>"
)
BILL = '<bill xmlns="urn:till"><line>tea</line><line>bun</line></bill>'
PAID = Reply(ENVELOPE.format('<badge xmlns="urn:till">bank</badge>', BILL).encode(), 200, {"content-type": "text/xml"})


def project(body: str, inline: str = "", bank: str = "http://127.0.0.1:9/", receive: str = "") -> dict[str, str]:
    process = f"""<process name="Till" targetNamespace="urn:till" {BPEL} {PREFIXES}>{inline}
  <import namespace="urn:till" location="../Till.wsdl" importType="http://schemas.xmlsoap.org/wsdl/"/>
  <partnerLinks>
    <partnerLink name="client" partnerLinkType="t:Link" myRole="till"/>
    <partnerLink name="bank" partnerLinkType="t:Link" partnerRole="till"/>
  </partnerLinks>
  <variables>
    <variable name="in" messageType="t:Bill"/><variable name="out" messageType="t:Bill"/>
    <variable name="text" type="xsd:string"/><variable name="badge" element="t:badge"/>
  </variables>
  <correlationSets/>
  <sequence>
    <receive partnerLink="client" operation="ring" variable="in" createInstance="yes" {receive}/>
    {body}
    <reply partnerLink="client" operation="ring" variable="out"/>
  </sequence>
</process>"""
    descriptor = f"""<deployment xmlns="urn:baton:deployment">
      <process name="Till"><invoke partnerLink="bank" url="{bank}"/></process></deployment>"""
    return {"composite.xml": COMPOSITE, "Till.wsdl": WSDL, "BPEL/Till.bpel": process, "baton.xml": descriptor}


def post(node, header: str = "") -> httpx.Response:
    url, headers = f"{node.url}/soap/Till/client", {"content-type": "text/xml", "soapaction": "ring"}
    return httpx.post(url, content=ENVELOPE.format(header, BILL), headers=headers, timeout=30)


def ring(node, files: dict[str, str], header: str = "", start_node=None) -> list[str]:
    """The lines of the answer. Any other element has its name before it.

    With `start_node`, a new node answers, which has only the stored sources.
    """
    node.api.deploy_zip(files)
    response = post(start_node() if start_node else node, header)
    assert response.status_code == 200, response.text
    bill = ElementTree.fromstring(response.content).find("{*}Body/{*}bill")
    return [f"{it.tag.split('}')[1]}={it.text or ''}".removeprefix("line=") for it in bill]


def say(*expressions: str) -> str:
    copies = (
        f'<copy bpelx:insertMissingToData="yes"><from>{it}</from><to>$out.p/t:line[count($in.p) + {index}]</to></copy>'
        for index, it in enumerate(expressions)
    )
    return f"<assign>{''.join(copies)}</assign>"


def caught(body: str, name: str, *expressions: str) -> str:
    return f"""<scope><faultHandlers>
      <catch faultName="{name}" faultVariable="f" faultMessageType="bpelx:RuntimeFaultMessage">
        {say(*expressions)}</catch>
    </faultHandlers>{body}</scope>"""


def policy(action: str, test: str = "") -> dict[str, str]:
    namespace = 'xmlns="http://schemas.oracle.com/bpel/faultpolicy"'
    return {
        "fault-bindings.xml": f"""<faultPolicyBindings {namespace}>
          <reference faultPolicy="P"><name>bank</name></reference></faultPolicyBindings>""",
        "fault-policies.xml": f"""<faultPolicies {namespace} {PREFIXES}><faultPolicy id="P">
          <Conditions><faultName name="bpelx:remoteFault">
            <condition><test>{test}</test><action ref="it"/></condition>
          </faultName></Conditions>
          <Actions><Action id="it">{action}</Action><Action id="throw"><rethrowFault/></Action></Actions>
        </faultPolicy></faultPolicies>""",
    }


def test_the_operations_of_an_assign_change_lists_in_both_their_forms(node):
    body = """<assign>
      <extensionAssignOperation><bpelx:copyList>
        <bpelx:from>$in.p/t:line</bpelx:from><bpelx:to>$out.p/t:line</bpelx:to>
      </bpelx:copyList></extensionAssignOperation>
      <bpelx:insertBefore><bpelx:from><t:line>jam</t:line></bpelx:from>
        <bpelx:to variable="out" part="p" query="/t:bill/t:line"/></bpelx:insertBefore>
      <bpelx:insertAfter><bpelx:from expression="$in.p/t:line[1]"/>
        <bpelx:to>$out.p/t:line</bpelx:to></bpelx:insertAfter>
      <bpelx:append><bpelx:from>$in.p/t:line</bpelx:from><bpelx:to variable="out" part="p"/></bpelx:append>
      <bpelx:remove><bpelx:target>$out.p/t:line[position() = 3 or position() = 5]</bpelx:target></bpelx:remove>
      <bpelx:rename elementTo="t:tip"><bpelx:target>$out.p/t:line[last()]</bpelx:target></bpelx:rename>
      <copy bpelx:ignoreMissingFromData="yes"><from>$in.p/t:tip</from><to>$out.p/t:tip</to></copy>
    </assign>
    <assign><bpelx:skipCondition>$in.p/t:line = 'tea'</bpelx:skipCondition>
      <copy><from>'not skipped'</from><to>$out.p/t:tip</to></copy></assign>
    <bpelx:flowN N="2" indexVariable="i"><assign bpelx:skipCondition="$i = 1">
      <copy><from>concat($out.p/t:line[$i], $i)</from><to>$out.p/t:line[$i]</to></copy></assign></bpelx:flowN>
    <extensionActivity><bpelx:dehydrate/></extensionActivity>"""

    assert ring(node, project(body)) == ["jam", "tea2", "tea", "tip=bun"]


def test_functions_read_dates_text_value_maps_stylesheets_and_queries(node, start_node):
    expected = {
        "xp20:format-dateTime('2031-03-05', '[D] [MNn]')": "5 March",
        "xp20:subtract-dayTimeDuration-from-dateTime('2031-03-01T10:00:00+02:00', 'P1D')": "2031-02-28T10:00:00+02:00",
        "ora:formatDate('2031-03-05T10:15:00', 'dd.MM.yy')": "05.03.31",
        "oraext:format-string('{1} and {0}', 'a', 'b')": "b and a",
        "oraext:last-index-within-string('éaéa', 'a')": "3",
        "xp20:matches('AB12', '^[A-Z]+[0-9]+$')": "true",
        "count(oraext:create-nodeset-from-delimited-string('{urn:till}line', 'a,b,c', ','))": "3",
        "string(oraext:parseXML('&lt;a>7&lt;/a>'))": "7",
        "ora:getElement('in', 'p', '/t:bill/t:line', 2)": "bun",
        "concat(ora:getCompositeName(), ora:getPreference('town'))": "ShopLeith",
        "dvm:lookupValue('Rates.dvm', 'item', 'tea', 'rate', '?', 'town', 'Leith')": "5",
        "dvm:lookupValue('Rates.dvm', 'item', 'tea', 'rate', '?', 'town', 'Perth')": "9",
        "dvm:lookupValue(concat('Rates', '.dvm'), 'item', 'jam', 'rate', '?')": "?",
        "ora:doXSLTransformForDoc('../rate.xsl', $in.p, 'in.p', $in.p)": "5 bun",
        "ora:processXQuery10('../times.xqy', 'n', '4')": "12 X",
    }
    files = project(say(*expected)) | {
        "Rates.dvm": """<dvm xmlns="http://xmlns.oracle.com/dvm"><columns>
          <column name="item"/><column name="town" qualifier="true" order="1"/><column name="rate"/></columns><rows>
          <row><cell>tea</cell><cell>Leith</cell><cell>5</cell></row><row><cell>tea</cell><cell/><cell>9</cell></row>
        </rows></dvm>""",
        "rate.xsl": f"""<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" {PREFIXES}>
          <xsl:param name="in.p"/><xsl:template match="/"><t:line><xsl:value-of select="concat(
            dvm:lookupValue('Rates.dvm', 'item', t:bill/t:line, 'rate', ''), ' ', $in.p/t:bill/t:line[2])"/></t:line>
          </xsl:template></xsl:stylesheet>""",
        "times.xqy": f"""declare namespace xp20 = "{JAVA}.pc.services.functions.Xpath20";
          declare variable $n as xs:integer external; concat($n * 3, ' ', xp20:upper-case('x'))""",
    }

    assert dict(zip(expected, ring(node, files, start_node=start_node), strict=True)) == expected


def test_a_subprocess_changes_only_what_is_passed_by_reference_and_never_sees_its_callers_names(node, start_node):
    inline = """<bpelx:inlineSubProcess name="Mark">
      <assign><copy><from>concat($text, '!')</from><to variable="text"/></copy></assign></bpelx:inlineSubProcess>"""
    standalone = f"""<subProcess name="Swap" targetNamespace="urn:swap" {BPEL} {PREFIXES}>
      <variables><variable name="a" type="xsd:string" bpelx:argumentRequired="yes"/>
        <variable name="b" type="xsd:string"/></variables>
      <assign><copy><from>concat($a, $b)</from><to variable="a"/></copy>
        <copy><from>'lost'</from><to variable="b"/></copy>
      </assign></subProcess>"""
    body = f"""<assign><copy><from>'x'</from><to variable="text"/></copy></assign>
    <scope><variables><variable name="text" type="xsd:string"><from>'local'</from></variable></variables>
      <extensionActivity><bpelx:call target="Mark"/></extensionActivity></scope>
    <scope><variables><variable name="other" type="xsd:string"><from>'y'</from></variable></variables><sequence>
      <extensionActivity><bpelx:call xmlns:s="urn:swap" target="s:Swap">
        <bpelx:param name="a" copyByValue="no" variable="text"/>
        <bpelx:param name="b" copyByValue="yes" variable="other"/>
      </bpelx:call></extensionActivity>{say("$text", "$other")}</sequence></scope>"""

    assert ring(node, project(body, inline) | {"BPEL/Swap.sbpel": standalone}, start_node=start_node) == ["x!y", "y"]


def test_an_assertion_a_timeout_and_a_replay_do_as_oracles_did(node):
    failing = """<extensionActivity><bpelx:assert><bpelx:expression>$in.p/t:tip</bpelx:expression>
      <bpelx:message>concat('no tip for ', $in.p/t:line)</bpelx:message></bpelx:assert></extensionActivity>"""
    waiting = (
        """<receive partnerLink="client" operation="pay" variable="in"><bpelx:for>'PT0.01S'</bpelx:for></receive>"""
    )
    replayed = f"""<assign><copy><from>''</from><to variable="text"/></copy></assign>
    <scope><faultHandlers><catchAll><throw faultName="bpelx:replay"/></catchAll></faultHandlers><sequence>
      <assign><copy><from>concat($text, '.')</from><to variable="text"/></copy></assign>
      <throw faultName="t:again" bpelx:skipCondition="$text = '...'"/>{say("$text")}</sequence></scope>"""

    assert ring(node, project(caught(failing, "bpelx:assertFailure", "$f.summary"))) == ["no tip for tea"]
    assert ring(node, project(caught(waiting, "bpelx:timeout", "substring-after(ora:getFaultName(), '}')"))) == [
        "timeout"
    ]
    assert ring(node, project(replayed)) == ["..."]


def test_a_variable_of_a_simple_type_is_a_position_or_a_boolean(node):
    data = "getVariableData('{}')".format
    body = f"""<scope xmlns:b="http://schemas.xmlsoap.org/ws/2003/03/business-process/"><variables>
      <variable name="i" type="xsd:integer"><from>2</from></variable>
      <variable name="no" type="xsd:boolean"><from>false()</from></variable></variables>{
        say(
            "string($in.p/t:line[$i])",
            f"string($in.p/t:line[b:{data('i')}])",
            f"not(b:{data('no')})",
            f"b:{data('no')} = 'false'",
        )
    }</scope>"""

    assert ring(node, project(body)) == ["bun", "bun", "true", "true"]


def test_an_element_that_was_never_written_is_empty_unless_its_variable_was_filled_whole(node):
    copy = "<assign><copy><from>{}</from><to>{}</to></copy></assign>".format
    begun = copy("'tea'", "$out.p/t:line")
    unwritten = begun + copy("$out.p/t:tip", "$out.p/t:line")
    filled = begun + copy("$in", "$out") + copy("$out.p/t:tip", "$text")

    assert ring(node, project(unwritten)) == [""]
    node.api.deploy_zip(project(filled))
    assert "selectionFailure" in post(node).text


def test_a_policy_replays_the_scope_or_ends_the_instance(node, partner):
    down, counted = Reply(status=503), "<assign><copy><from>concat($text, '.')</from><to>$text</to></copy></assign>"
    body = f"""<assign><copy><from>''</from><to>$text</to></copy></assign>
      <scope><sequence>{counted}{CALL.format("", "")}</sequence></scope>{say("$text")}"""
    files = project(body, bank=partner.on("/", down, PAID, down, PAID))

    assert ring(node, files | policy("<replayScope/>")) == ["..", "bun"]
    node.api.deploy_zip(files | policy("<abort/>"))
    assert post(node).status_code == 500
    assert len(partner.requests()) == 3


def test_a_fault_needs_only_its_summary(node):
    thrown = """<scope><variables><variable name="own" messageType="bpelx:RuntimeFaultMessage"/></variables><sequence>
      <assign><copy><from>'shut'</from><to>$own.summary</to></copy></assign>
      <throw faultName="bpelx:bindingFault" faultVariable="own"/></sequence></scope>"""

    assert ring(node, project(caught(thrown, "bpelx:bindingFault", "$f.summary", "$f.code"))) == ["shut", ""]


def test_endpoint_uri_moves_one_call(start_node, partner):
    node = start_node("--allow-hosts", partner.url.removeprefix("http://"))
    other = partner.on("/other", PAID)
    moved = f"""<bpelx:toProperties>
      <bpelx:toProperty name="endpointURI">'{other}'</bpelx:toProperty></bpelx:toProperties>"""

    ring(node, project(CALL.format("", moved) + CALL.format("", ""), bank=partner.on("/usual", PAID)))
    assert [request.path for request in partner.requests()] == ["/other", "/usual"]


def test_a_call_carries_headers_and_properties_and_checks_its_answer(node, partner):
    inside = """<bpelx:toProperties>
      <bpelx:toProperty name="X-Line">$in.p/t:line[2]</bpelx:toProperty></bpelx:toProperties>
      <bpelx:postAsserts><bpelx:postAssert faultName="t:short">
        <bpelx:expression>count($out.p/t:line) = 3</bpelx:expression></bpelx:postAssert></bpelx:postAsserts>"""
    call = CALL.format('bpelx:inputHeaderVariable="badge" bpelx:outputHeaderVariable="badge"', inside)
    files = project(
        caught(call, "t:short", "string($badge)"), "", partner.on("/", PAID), 'bpelx:headerVariable="badge"'
    )

    assert ring(node, files, '<badge xmlns="urn:till">clerk</badge>') == ["bank", "bun"]
    (request,) = partner.requests()
    assert request.headers["X-Line"] == "bun"
    assert ElementTree.fromstring(request.body).findtext("{*}Header/{*}badge") == "clerk"


def test_a_policy_retries_a_call_and_then_hands_the_remote_fault_to_the_process(node, start_node, partner):
    retry = '<retry><retryCount>2</retryCount><retryInterval>0</retryInterval><retryFailureAction ref="throw"/></retry>'
    down, body = Reply(status=503), caught(CALL.format("", ""), "bpelx:remoteFault", "$f.code")
    files = project(body, bank=partner.on("/", down, down, down, down, PAID)) | policy(retry, "$fault.code = '503'")

    assert ring(node, files, start_node=start_node) == ["503"]
    assert len(partner.requests()) == 3
    assert ring(node, files) == ["tea", "bun"]


def test_human_intervention_is_an_incident_that_a_handler_does_not_take(node, partner):
    fault = ENVELOPE.format("", "<e:Fault><faultcode>e:Server</faultcode><faultstring>shut</faultstring></e:Fault>")
    bank = partner.on("/", Reply(fault.encode(), 500, {"content-type": "text/xml"}), PAID)
    body = caught(CALL.format("", ""), "bpelx:remoteFault", "'caught'")
    node.api.deploy_zip(project(body, bank=bank) | policy("<humanIntervention/>"))

    assert "shut" in post(node).text
    (instance,) = node.api.instances()
    node.api.wait_for_status(instance["id"], "incident")
    node.api.act(instance["id"], "retry")
    node.api.wait_for_status(instance["id"])
    assert len(partner.requests()) == 2


def test_what_cannot_run_is_refused_by_name_with_what_to_use(node):
    java = '<extensionActivity><bpelx:exec language="java">run();</bpelx:exec></extensionActivity>'
    endless = '<bpelx:inlineSubProcess name="S"><extensionActivity><bpelx:call target="S"/></extensionActivity>'
    refusals = {
        "Baton runs no Java": project(java),
        "the database adapter": project(say("oraext:sequence-next-val('s', 'jdbc/db')")),
        "compensationHandler": project('<throw faultName="bpelx:rollback"/>'),
        "calls itself": project('<bpelx:call target="S"/>', f"{endless}</bpelx:inlineSubProcess>"),
        "<javaAction> is not supported": project(CALL.format("", "")) | policy('<javaAction className="a.B"/>'),
    }
    for words, files in refusals.items():
        with pytest.raises(ApiError, match=words):
            node.api.deploy_zip(files)
