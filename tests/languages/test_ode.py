"""The dialect of Apache ODE, WSO2, RiftSaw and SwitchYard."""

from xml.etree import ElementTree

import httpx
import pytest

from harness.counter import EXECUTABLE, NOWHERE, check, envelope, fault, part, post, word, wsdl
from harness.partner import Reply
from harness.waiting import eventually

XML = {"content-type": "text/xml"}
ASK = '<invoke partnerLink="depot" operation="ask" inputVariable="in" outputVariable="out">{}</invoke>'
ANSWER = "<t:askResponse><word>here</word><list/></t:askResponse>"


def project(body, depot=f"{NOWHERE}/depot", *, entry="", ports=("Counter", "Depot"), more="", start="", inside=""):
    process = f"""<process name="Clerk" targetNamespace="urn:p" xmlns:t="urn:t" xmlns="{EXECUTABLE}"
        xmlns:ode="http://www.apache.org/ode/type/extension" xmlns:ext="http://ode.apache.org/activityRecovery"
        xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:xvar="http://ode.apache.org/externalVariables">
      <import namespace="urn:other" location="t.wsdl" importType="http://schemas.xmlsoap.org/wsdl/"/>
      <partnerLinks><partnerLink name="in" partnerLinkType="t:Counter" myRole="r"/>
        <partnerLink name="depot" partnerLinkType="t:Depot" partnerRole="r"/></partnerLinks>
      <variables><variable name="in" messageType="t:Slip"/><variable name="out" messageType="t:Slip"/>
        <variable name="unset" type="x:string"/></variables>
      {'<correlationSets><correlationSet name="key" properties="t:key" unique="yes"/></correlationSets>' * bool(start)}
      <sequence>
        <receive partnerLink="in" portType="t:Wrong" operation="ask" variable="in" createInstance="yes"
            messageExchange="undeclared">{start}</receive>
        {body}
        <reply partnerLink="in" operation="ask" variable="out" messageExchange="undeclared"/>
      </sequence>
    </process>"""
    descriptor = f"""<deploy xmlns="http://www.apache.org/ode/schemas/dd/2007/03" xmlns:p="urn:p" xmlns:t="urn:t">
      <process name="p:Clerk">{entry}
        <provide partnerLink="in"><service name="t:{ports[0]}" port="p"/></provide>
        <invoke partnerLink="depot"><service name="t:{ports[1]}" port="p">{inside}</service></invoke>
      </process></deploy>"""
    return {"deploy.xml": descriptor, "t.wsdl": wsdl(depot, more), "clerk.bpel": process}


def copy(source: str, target: str = "$out.word", attributes: str = "") -> str:
    def end(name: str, text: str) -> str:
        return text if text.startswith("<") else f"<{name}>{text}</{name}>"

    return f"<assign><copy {attributes}>{end('from', source)}{end('to', target)}</copy></assign>"


def lines(*expressions: str) -> str:
    creating = 'insertMissingToData="yes"'
    return "".join(copy(it, f"$out.list/child::line[{n}]", creating) for n, it in enumerate(expressions, 1))


def test_the_functions_and_variables_give_what_the_engine_gave(node):
    expected = {
        "ode:insert-before($in.list, $in.list/line[2], $in.list/title)": "TaTb",
        "ode:insert-after($in.list, $in.list/line[1], $in.list/title)": "TaTb",
        "ode:insert-as-first-into($in.list, $in.list/line)": "abTab",
        "ode:insert-as-last-into($in.list, $in.list/title)": "TabT",
        "ode:delete($in.list, $in.list/line[1])": "Tb",
        "ode:delete($in.list/line)": "T",
        "namespace-uri(ode:rename($in.list, 't:other'))": "urn:t",
        "ode:splitToElements('x, y;z', '[,;]', 'piece', 'urn:t')/t:piece[2]": "y",
        "substring-after(ode:domToString($in.list/title), '&gt;T')": "</title>",
        "ode:combineUrl('http://localhost/a/b', '../c')": "http://localhost/c",
        "ode:composeUrl('/{a}/{b}/{c=d}', 'a', 'x y')": "/x%20y//d",
        "ode:expand-template('/{title}/{b}', $in.list)": "/T/{b}",
        "ode:dayTimeDurationToSeconds('PT2M')": "120",
        "ode:yearMonthDurationToMonths('P1Y2M')": "14",
        "ode:process-property('t:greeting')": "hello",
        "$ode:processQName": "{urn:p}Clerk",
        "$in/list/line[2]": "b",
        "upper-case($in.word)": "TEA",
        "concat($in./word, '!')\"": "tea!",
    }
    entry = '<property name="t:greeting">hello</property>'
    node.api.deploy_zip(project(lines(*expected) + copy("$ode:pid"), entry=entry))

    answer = post(node, "tea", "<title>T</title><line>a</line><line>b</line>")

    assert dict(zip(expected, ("".join(it.itertext()) for it in part(answer, "list")), strict=True)) == expected
    assert word(answer) == answer.headers["baton-instance-id"]


def test_a_copy_may_pass_over_what_is_missing_and_a_string_part_may_hold_elements(node):
    body = (
        copy("ode:splitToElements($in.word, ',', 'piece')")
        + copy("$unset", attributes='ignoreUninitializedFromVariable="yes"')
        + copy("$in.list/line", attributes='ignoreMissingFromData="yes"')
        + copy("$out", "$in")
        + copy("$in.word")
    )
    node.api.deploy_zip(project(body))

    answer = post(node, "a,b")

    assert [piece.text for piece in part(answer, "word")] == ["a", "b"]
    assert len(part(answer, "list")) == 0


def test_headers_travel_beside_the_parts_in_all_four_directions(node, partner):
    depot = partner.on("/depot", Reply(envelope(ANSWER, "<t:Stamp><t:by>depot</t:by></t:Stamp>"), headers=XML))
    body = (
        copy("'clerk'", '<to variable="in" header="Trace"><query>t:via</query></to>')
        + ASK.format("")
        + copy('<from variable="out" header="Stamp"><query>t:by</query></from>')
        + copy('<from variable="in" header="Trace"/>', '<to variable="out" header="Trace"/>')
        + copy('<from variable="in" header="Absent"/>', attributes='ignoreMissingFromData="yes"')
    )
    node.api.deploy_zip(project(body, depot))

    answer = post(node, header="<t:Trace><t:id>7</t:id></t:Trace>")

    assert word(answer) == "depot"
    for message in (partner.requests("/depot")[0].body, answer.content):
        assert list(ElementTree.fromstring(message).find("{*}Header/{urn:t}Trace").itertext()) == ["7", "clerk"]


def test_a_key_may_be_in_a_header(node):
    more = """<bpws:property name="key" type="x:string"/>
        <bpws:propertyAlias propertyName="t:key" messageType="t:Slip" header="Order" query="t:id"/>"""
    correlated = '<correlations><correlation set="key" initiate="yes"/></correlations>'
    body = f'<receive partnerLink="in" operation="tell" variable="out">{correlated}</receive>'
    node.api.deploy_zip(project(body, more=more, start=correlated))

    for key in ("1", "2"):
        header = f"<t:Order><t:id>{key}</t:id></t:Order>"
        assert post(node, f"for {key}", operation="tell", header=header).status_code == 202

    assert word(post(node, header="<t:Order><t:id>2</t:id></t:Order>")) == "for 2"


def test_a_failed_call_is_repeated_as_failure_handling_says_and_then_is_a_fault(node, partner):
    depot = partner.on("/depot", Reply(fault("<t:surprise/>"), 500, XML))
    handling = """<ext:failureHandling><ext:retryFor>2</ext:retryFor><ext:faultOnFailure>true</ext:faultOnFailure>
        </ext:failureHandling>"""
    caught = f'<catch faultName="ext:activityFailure">{copy("1 + 1")}</catch>'
    node.api.deploy_zip(project(f"<scope>{handling}{ASK.format(caught)}</scope>", depot))

    assert word(post(node)) == "2"
    assert len(partner.requests("/depot")) == 3


def test_an_undeclared_fault_waits_for_an_operator_and_no_catch_all_takes_it(node, partner):
    depot = partner.on("/depot", Reply(fault("<t:surprise/>"), 500, XML))
    node.api.deploy_zip(project(ASK.format(f"<catchAll>{copy('1')}</catchAll>"), depot))

    assert post(node).status_code == 500
    eventually(lambda: node.api.instances(), lambda found: [it["status"] for it in found] == ["incident"])


@pytest.mark.parametrize("entry", ["<active>false</active>", "<retired>true</retired>"])
def test_a_process_that_the_descriptor_stops_starts_no_instance(node, entry):
    node.api.deploy_zip(project(copy("1"), entry=entry))

    assert "deploy.xml has this process as" in post(node).text
    assert node.api.instances() == []


def test_endpoint_files_and_references_give_a_partner_its_address(node, partner):
    first, second = (partner.on(path, Reply(envelope(ANSWER), headers=XML)) for path in ("/first", "/second"))
    properties = f"""alias.t=urn:t\nbase={partner.url}\naddress=http://127.0.0.1:9/
        t.Depot.p.ode.address=${{base}}/first\nhttp.default-headers.X-Shop = north"""
    node.api.deploy_zip({**project(ASK.format("")), "shop.endpoint": properties})
    node.restart()
    assert word(post(node)) == "here"
    assert partner.requests("/first")[0].headers["x-shop"] == "north"

    inside = '<endpoint xmlns="http://wso2.org/bps/bpel/endpoint/config" endpointReference="depot.epr"/>'
    reference = f'<EndpointReference xmlns="http://www.w3.org/2005/08/addressing"><Address>{second}</Address>'
    node.api.deploy_zip(
        {**project(ASK.format(""), first, inside=inside), "depot.epr": reference + "</EndpointReference>"}
    )
    assert word(post(node)) == "here"
    assert len(partner.requests("/second")) == 1


@pytest.mark.parametrize("service", ["Counter", "Depot"])
def test_a_link_with_a_security_policy_is_closed_until_baton_xml_binds_it(node, partner, service):
    depot = partner.on("/depot", Reply(envelope(ANSWER), headers=XML))
    files = {
        **project(ASK.format(""), depot),
        "a.endpoint": f"alias.t=urn:t\nt.{service}.ode.security.policy.file=p.xml",
    }
    node.api.deploy_zip(files)
    assert post(node).status_code == 500
    assert partner.requests() == []

    bound = f"""<deployment xmlns="urn:baton:deployment"><process name="Clerk">
        <invoke partnerLink="depot" url="{depot}"/>
        <provide partnerLink="in" url="{NOWHERE}/counter"/></process></deployment>"""
    node.api.deploy_zip({**files, "baton.xml": bound})
    assert word(post(node)) == "here"


def test_switchyard_gives_the_path_and_the_address(node, partner):
    depot = partner.on("/depot", Reply(envelope(ANSWER), headers=XML))
    switchyard = f"""<switchyard xmlns="urn:switchyard-config:switchyard:1.0"><composite name="shop">
        <service name="Front" promote="Clerk/Front">
          <binding.soap><contextPath>shop</contextPath></binding.soap></service>
        <reference name="Back" promote="Clerk/Back">
          <binding.soap><endpointAddress>${{depot}}</endpointAddress></binding.soap></reference>
        <component name="Clerk"><implementation.bpel process="p:Clerk"/></component></composite>
      <domain><properties><property name="depot" value="${{unset:{depot}}}"/></properties></domain></switchyard>"""
    node.api.deploy_zip({**project(ASK.format(""), ports=("Front", "Back")), "META-INF/switchyard.xml": switchyard})

    assert word(post(node, path="/shop/Counter")) == "here"


def http_port(port_type: str, address: str, verb: str, location: str, inside: str) -> str:
    return f"""<binding name="Plain" type="t:{port_type}"><http:binding verb="GET"/>
        <operation name="ask"><http:operation location="{location}"/><odex:binding verb="{verb}"/>
          <input>{inside}</input>
          <output><mime:content type="text/xml" part="list"/><odex:header name="X-Word" part="word"/></output>
        </operation></binding>
      <service name="Plain"><port name="p" binding="t:Plain"><http:address location="{address}"/></port></service>"""


IN_PATH = '<http:urlReplacement/><mime:content type="text/xml" part="list"/>'


@pytest.mark.parametrize(
    ("verb", "location", "inside", "sent"),
    [
        ("GET", "find", "<http:urlEncoded/>", ("/depot/find", "word=a%2Fb%20c&list=T", b"")),
        ("POST", "find", "<http:urlEncoded/>", ("/depot/find", "", b"word=a%2Fb%20c&list=T")),
        ("PUT", "slips/(word)", IN_PATH, ("/depot/slips/a%2Fb%20c", "", b"<title>T</title></list>")),
    ],
)
def test_a_partner_is_called_through_its_http_binding(node, partner, verb, location, inside, sent):
    found = Reply("<found><line>x</line></found>", headers={**XML, "x-word": "here", "x-more": "!"})
    partner.on("/depot/*", found, Reply('<reason xmlns="urn:t">gone</reason>', 404, XML))
    caught = (
        f"""<catch faultName="t:refused" faultVariable="why" faultMessageType="t:Refusal">{copy("$why.p")}</catch>"""
    )
    body = copy("'7'", '<to variable="in" header="X-Trace"/>') + ASK.format(caught)
    body += copy('<from variable="out" header="X-More"/>', "$out.list/line", 'ignoreMissingFromData="yes"')
    more = http_port("Depot", f"{partner.url}/depot", verb, location, inside)
    node.api.deploy_zip(project(body, ports=("Counter", "Plain"), more=more))

    answer = post(node, "a/b c", "<title>T</title>")

    assert (word(answer), part(answer, "list/line").text) == ("here", "!")
    [request] = partner.requests()
    assert (request.method, request.headers["x-trace"], request.path, request.query) == (verb, "7", *sent[:2])
    assert request.body.endswith(sent[2])
    assert word(post(node)) == "gone"


def test_a_process_is_served_through_its_http_binding(node):
    more = http_port("Counter", f"{NOWHERE}/plain", "PUT", "slips/(word)/lines", IN_PATH)
    node.api.deploy_zip(project(copy("$in", "$out"), ports=("Plain", "Depot"), more=more))

    answer = httpx.put(f"{node.url}/plain/slips/a%2Fb/lines", content="<any><line>x</line></any>", headers=XML)

    assert (answer.status_code, answer.headers["x-word"]) == (200, "a/b")
    assert ElementTree.fromstring(answer.content).findtext("line") == "x"
    assert httpx.put(f"{node.url}/plain/slips/a/lines", content="<", headers=XML).status_code == 400
    assert httpx.get(f"{node.url}/plain/slips/a/lines").status_code == 404


def test_what_cannot_run_is_refused_by_name(tmp_path):
    body = """<scope xmlns:a="http://ode.apache.org/atomicScope" a:atomic="yes">
          <variables><variable name="row" type="x:string" xvar:id="rows"/></variables>
          <sequence><receive partnerLink="in" operation="tell" variable="in" ode:route="all"/>
            <extensionActivity><js:snippet xmlns:js="http://ode.apache.org/extensions/e4x"/></extensionActivity>
            <extensionActivity>
              <p:peopleActivity xmlns:p="http://docs.oasis-open.org/ns/bpel4people/bpel4people/200803"/>
            </extensionActivity></sequence></scope>"""

    output = check(tmp_path, project(body + copy("ode:invented()")))

    for name in ("`a:atomic`", "`xvar:id`", "`ode:route`", "<js:snippet>", "<p:peopleActivity>", "invented`"):
        assert f"{name} is not supported" in output


def test_only_a_standard_process_may_not_see_an_operation_defined_twice(tmp_path):
    files = project("")
    files["clerk.bpel"] = files["clerk.bpel"].replace(
        "<partnerLinks>", '<import namespace="urn:t" location="u.wsdl"/><partnerLinks>'
    )
    files["u.wsdl"] = """<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:t" xmlns:t="urn:t">
        <portType name="Other"><operation name="ask"><input message="t:Refusal"/></operation></portType>
      </definitions>"""
    standard = '<deployment xmlns="urn:baton:deployment" dialect="standard"/>'

    assert "SA00014" not in check(tmp_path, files)
    assert "error[SA00014]: the operation `ask`" in check(tmp_path, {**files, "baton.xml": standard})
