"""OpenESB's dialect, how a dialect is chosen and kept, and projects as their tools leave them."""

import base64
import re
from xml.etree import ElementTree

import httpx
import pytest

from harness.client import ApiError
from harness.node import run_baton
from harness.partner import Reply

SUN = "http://www.sun.com/wsbpel/2.0/process/executable/SUNExtension"
NETBEANS = {
    "nbproject/project.xml": """<project xmlns="http://www.netbeans.org/ns/project/1">
        <type>org.netbeans.modules.bpel.project</type></project>"""
}
SUN_PREFIXES = f"""xmlns:sun="{SUN}" xmlns:sxxf="{SUN}/XPathFunctions" xmlns:sxeh="{SUN}/ErrorHandling"
    xmlns:sxt="{SUN}/Trace" xmlns:sxnmp="{SUN}/NMProperty" xmlns:sxed="{SUN}/Editor" xmlns:sxdh="{SUN}/DataHandling"
    xmlns:tx="{SUN}/Transaction" xmlns:java="java://com.example.Prices" """


def port(name: str, address: str) -> str:
    operations = "".join(
        f'<operation name="{it}"><input message="t:Slip"/><output message="t:Slip"/></operation>'
        for it in ("ask", "tell")
    )
    bound = "".join(
        f'<operation name="{it}"><soap:operation soapAction="{it}"/>'
        '<input><soap:body use="literal"/></input><output><soap:body use="literal"/></output></operation>'
        for it in ("ask", "tell")
    )
    return f"""<portType name="{name}">{operations}</portType>
      <binding name="{name}" type="t:{name}"><soap:binding style="document"/>{bound}</binding>
      <service name="{name}"><port name="p" binding="t:{name}"><soap:address location="{address}"/></port></service>
      <plnk:partnerLinkType name="{name}"><plnk:role name="r" portType="t:{name}"/></plnk:partnerLinkType>"""


def wsdl(depot: str = "http://127.0.0.1:9/depot") -> str:
    return f"""<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:t" xmlns:t="urn:t"
        xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:x="http://www.w3.org/2001/XMLSchema"
        xmlns:plnk="http://docs.oasis-open.org/wsbpel/2.0/plnktype">
      <types><x:schema targetNamespace="urn:t" elementFormDefault="qualified">
        <x:element name="slip"><x:complexType><x:sequence>
          <x:element name="title" type="x:string" minOccurs="0"/>
          <x:element name="line" type="x:string" minOccurs="0" maxOccurs="unbounded"/>
          <x:element name="total" type="x:string" minOccurs="0"/>
          <x:element name="cups" type="x:int" minOccurs="0"/>
        </x:sequence></x:complexType></x:element>
      </x:schema></types>
      <message name="Slip"><part name="p" element="t:slip"/></message>
      {port("Counter", "http://127.0.0.1:9/counter")}{port("Depot", depot)}
    </definitions>"""


def process(body, *, name="Clerk", namespace="urn:p", attributes=SUN_PREFIXES, operation="ask", serves="Counter"):
    calls = '<partnerLink name="depot" partnerLinkType="t:Depot" partnerRole="r"/>' if "<invoke" in body else ""
    return f"""<process name="{name}" targetNamespace="{namespace}" xmlns:t="urn:t" {attributes}
        xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
      <import namespace="urn:t" location="t.wsdl" importType="http://schemas.xmlsoap.org/wsdl/"/>
      <partnerLinks><partnerLink name="in" partnerLinkType="t:{serves}" myRole="r"/>{calls}</partnerLinks>
      <variables><variable name="in" messageType="t:Slip"/><variable name="out" messageType="t:Slip"/></variables>
      <sequence>
        <receive partnerLink="in" operation="{operation}" variable="in" createInstance="yes"/>
        {body}
        <reply partnerLink="in" operation="{operation}" variable="out"/>
      </sequence>
    </process>"""


def assign(*pairs: tuple[str, str]) -> str:
    def end(name: str, text: str) -> str:
        return text if text.startswith("<") else f"<{name}>{text}</{name}>"

    return "<assign>" + "".join(f"<copy>{end('from', a)}{end('to', b)}</copy>" for a, b in pairs) + "</assign>"


def lines(*expressions: str) -> str:
    return assign(*((it, f"$out.p/t:line[{n}]") for n, it in enumerate(expressions, 1)))


def project(body: str, depot: str = "http://127.0.0.1:9/depot", **options: str) -> dict[str, str]:
    return {**NETBEANS, "src/t.wsdl": wsdl(depot), "src/clerk.bpel": process(body, **options)}


def envelope(content: str, header: str = "") -> str:
    return f"""<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/"><e:Header>{header}</e:Header>
        <e:Body><slip xmlns="urn:t">{content}</slip></e:Body></e:Envelope>"""


def post(node, content="<title>Tea</title>", *, action="ask", header="", **headers: str) -> httpx.Response:
    headers = {"content-type": "text/xml", "soapaction": action, **headers}
    return httpx.post(f"{node.url}/counter", content=envelope(content, header), headers=headers, timeout=30)


def slip(response: httpx.Response) -> list[tuple[str, str]]:
    assert response.status_code == 200, response.text
    children = ElementTree.fromstring(response.content).find("{*}Body/{urn:t}slip")
    return [(child.tag.removeprefix("{urn:t}"), child.text or "") for child in children]


def texts(response: httpx.Response) -> list[str]:
    return [text for _, text in slip(response)]


def check(folder, files: dict[str, str]) -> str:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return run_baton("check", folder).stdout


def test_paths_need_no_prefix_and_create_what_is_missing_in_the_order_of_the_schema(node):
    body = assign(
        ("count($in.p/line)", "$out.p/total"),
        ("$in.p/line", "$out.p/line"),
        ("'last'", "$out.p/line[count($in.p/line) + 2]"),
        ("$in.p/line", "$out.p/title[1]"),
        ("$in.p/absent", "$out.p/title"),
    )
    node.api.deploy_zip(project(body, attributes=SUN_PREFIXES + 'sun:ignoreMissingFromData="yes"'))

    answer = slip(post(node, "<line>a</line><line>b</line>"))

    assert answer == [("title", "a"), ("line", "a"), ("line", "b"), ("line", ""), ("line", "last"), ("total", "2")]
    assert node.api.process("Clerk")["dialect"] == "openesb"


def counted(count: int, *activities: str) -> str:
    return f"""<forEach counterName="i" parallel="no"><startCounterValue>1</startCounterValue>
        <finalCounterValue>{count}</finalCounterValue><scope><sequence>{"".join(activities)}</sequence></scope></forEach>"""


def test_a_list_that_is_built_in_a_loop_keeps_its_order_across_commits(node):
    add = assign(("$i", "$out.p/line[count($out.p/line) + 1]"), ("concat('x', $i)", "$out.p/t:line[2 * $i]"))
    pause = "<if><condition>$i mod 100 = 0</condition><wait><for>'PT0.01S'</for></wait></if>"
    node.api.deploy_zip(project(assign(("'sum'", "$out.p/total")) + counted(300, add, pause)))

    expected = [("line", f"{prefix}{n}") for n in range(1, 301) for prefix in ("", "x")]
    assert slip(post(node)) == [*expected, ("total", "sum")]


def test_a_number_is_cut_to_fit_an_integer_and_a_reference_may_name_a_service(node):
    reference = """<from xmlns:q="urn:q"><literal><a:EndpointReference xmlns:a="http://www.w3.org/2005/08/addressing">
        <a:ServiceName PortName="r_myRole">q:in</a:ServiceName></a:EndpointReference></literal></from>"""
    call = '<invoke partnerLink="depot" operation="ask" inputVariable="in" outputVariable="out"/>'
    halves = assign(("7 div 2", "$out.p/cups"), ("7 div 2", "$out.p/total"))
    others = {
        "src/a.bpel": process(lines("'wrong'"), name="A", serves="Depot"),
        "src/b.bpel": process(halves, name="B", namespace="urn:q", serves="Depot"),
    }
    node.api.deploy_zip(project(assign((reference, '<to partnerLink="depot"/>')) + call) | others)

    assert slip(post(node)) == [("total", "3.5"), ("cups", "3")]


def test_message_properties_set_the_fields_and_the_queue_of_a_call(node):
    def to(name: str) -> str:
        return f'<to variable="in" sxnmp:nmProperty="org.glassfish.openesb.jms.{name}"/>'

    values = {"outbound.destination": "urgent", "outbound.priority": 8, "userproperties.n": 5}
    body = assign(*((f"'{it}'", to(name)) for name, it in (values | {"userproperties.n.type": "int"}).items()))
    call = '<invoke partnerLink="depot" operation="ask" inputVariable="in" outputVariable="out"/>'
    descriptor = """<deployment xmlns="urn:baton:deployment"><process name="Clerk">
        <invoke partnerLink="depot" operation="ask" queue="usual"/></process></deployment>"""
    node.api.deploy_zip(project(body + call) | {"baton.xml": descriptor})

    node.api.try_call("Clerk", "ask", '<slip xmlns="urn:t"/>', headers={"content-type": "text/xml"}, wait="0s")

    [message] = node.api.take("urgent")
    assert (message["priority"], message["properties"]) == (8, {"n": 5})


def test_the_vendors_functions_and_traces(node):
    trace = """<empty><sxed:editor/><sxt:trace>
        <sxt:log level="warning" location="onStart"><from>concat('got ', $in.p/title)</from></sxt:log>
        <sxt:alert level="info" location="onComplete"><from variable="out" part="p"/></sxt:alert>
      </sxt:trace></empty>"""
    body = lines(
        "sxxf:getBPId()",
        "sxxf:getGUID() = sxxf:getGUID()",
        "current-dateTime()",
        "sxxf:dateTime-less-than('2030-01-01T10:00:00+02:00', '2030-01-01T09:00:00Z')",
        "sxxf:date-less-than('2030-01-02', '2030-01-01')",
        "sxxf:doUnMarshal(sxxf:doMarshal($in.p))/title",
        "upper-case($in.p/title)",
    )
    node.api.deploy_zip(project(trace + body))

    instance, same, now, *rest = texts(post(node))

    assert (same, rest) == ("false", ["true", "false", "Tea", "TEA"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}\+00:00", now)
    history = str(node.api.history(instance))
    assert "got Tea" in history
    assert "no trace: `out.p` is read before it has a value" in history


def test_a_failed_call_is_a_system_fault_where_a_handler_takes_it_and_otherwise_an_incident(node, partner):
    fault = """<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/"><e:Body><e:Fault>
        <faultcode>e:Server</faultcode><faultstring>jammed</faultstring></e:Fault></e:Body></e:Envelope>"""
    url = partner.on("/depot", Reply(fault, 500, {"content-type": "text/xml"}), Reply("down", 502))
    call = '<invoke partnerLink="depot" operation="ask" inputVariable="in" outputVariable="out"/>'
    catch = '<catch faultName="sxeh:systemFault" faultVariable="why" faultMessageType="sxeh:faultMessage">'
    handled = f"<scope><faultHandlers>{catch}{lines('$why.fault')}</catch></faultHandlers>{call}</scope>"
    node.api.deploy_zip(project(f"<if><condition>$in.p/title</condition>{handled}<else>{call}</else></if>", url))

    assert "jammed" in texts(post(node))[0]
    assert "status 502" in texts(post(node))[0]
    assert post(node, "").status_code == 500
    assert len(node.api.instances(status="incident")) == 1


def test_message_properties_carry_headers_an_address_and_credentials(node, partner):
    def prop(end: str, variable: str, name: str, query: str = "") -> str:
        query = query and f"<query>{query}</query>"
        return f'<{end} variable="{variable}" sxnmp:nmProperty="org.glassfish.openesb.{name}">{query}</{end}>'

    answer = envelope("", '<stamp xmlns="urn:t">noon</stamp>')
    url = partner.on("/other", Reply(answer, headers={"content-type": "text/xml", "X-Shelf": "7"}))
    before = assign(
        (f"'{url}'", prop("to", "in", "outbound.address.url")),
        ("'ann'", prop("to", "in", "outbound.basicauth.username")),
        ("'pw'", prop("to", "in", "outbound.basicauth.password")),
        (prop("from", "in", "inbound.http.headers", "X-Till"), prop("to", "in", "outbound.http.headers", "X-From")),
        (prop("from", "in", "headers.soap", "/t:ticket"), prop("to", "in", "headers.soap", "t:copy")),
    )
    call = '<invoke partnerLink="depot" operation="ask" inputVariable="in" outputVariable="out"/>'
    after = assign(
        (prop("from", "out", "inbound.http.headers", "x-shelf"), "$out.p/title"),
        (prop("from", "out", "headers.soap", "t:stamp"), "$out.p/line"),
        ("sxnmp:getVariableNMProperty('in', 'org.glassfish.openesb.inbound.address.url')", "$out.p/total"),
        ("'yes'", prop("to", "out", "outbound.http.headers", "X-Served")),
        ("'ok'", prop("to", "out", "headers.soap", "t:receipt")),
    )
    node.api.deploy_zip(project(before + call + after))

    response = post(node, header='<ticket xmlns="urn:t">41</ticket>', **{"x-till": "3"})

    assert texts(response) == ["7", "noon", "http://127.0.0.1:9/counter"]
    assert response.headers["x-served"] == "yes"
    assert ElementTree.fromstring(response.content).findtext("{*}Header/{urn:t}receipt") == "ok"
    [request] = partner.requests("/other")
    assert request.headers["authorization"] == "Basic " + base64.b64encode(b"ann:pw").decode()
    assert request.headers["x-from"] == "3"
    assert ElementTree.fromstring(request.body).findtext("{*}Header/{urn:t}copy") == "41"


def test_headers_that_repeat_a_long_namespace_are_refused(node):
    node.api.deploy_zip(project(lines("1")))
    body = envelope("", "<h/>" * 2000).replace("<e:Header>", f'<e:Header xmlns="urn:{"n" * 10_000}">')

    answer = httpx.post(f"{node.url}/counter", content=body, headers={"content-type": "text/xml", "soapaction": "ask"})

    assert "expand to more than" in answer.text


def test_processes_share_a_name_and_an_address_and_each_takes_its_own_operation(node):
    call = '<invoke partnerLink="depot" operation="tell" inputVariable="in" outputVariable="out"/>'
    files = project(lines("'asked'")) | {
        "src/teller.bpel": process(call, namespace="urn:q", operation="tell"),
        "src/a.bpel": process(lines("'wrong'"), name="A", serves="Depot"),
        "src/b.bpel": process(lines("'told'"), name="B", serves="Depot", operation="tell"),
    }
    node.api.deploy_zip(files)
    node.restart()

    assert (texts(post(node)), texts(post(node, action="tell"))) == (["asked"], ["told"])
    assert sum(bool(re.fullmatch("Clerk-[0-9a-f]{6}", it["name"])) for it in node.api.items("processes")) == 2


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (lines("java:lookUp(1)"), "Baton runs no Java,"),
        ("<assign><extensionAssignOperation><sxdh:Expression/></extensionAssignOperation></assign>", "no JavaScript"),
        (lines("sxxf:doMagic()"), "doMagic` is not supported; use XPath's own, or one of"),
        ('<empty sun:turbo="yes"/>', "`sun:turbo` is not supported"),
        (assign(("1", '<to variable="out" sxnmp:nmProperty="com.sun.jbi.odd"/>')), "`com.sun.jbi.odd` is not supp"),
    ],
)
def test_what_cannot_run_is_refused_by_name(tmp_path, body, said):
    printed = check(tmp_path, project(body))

    assert "error[vendorExtension]" in printed
    assert said in printed


@pytest.mark.parametrize(
    ("files", "prefixes", "shown"),
    [
        ({}, "", "(Clerk)"),
        (NETBEANS, "", "(Clerk in the dialect openesb)"),
        ({}, SUN_PREFIXES, "(Clerk in the dialect openesb)"),
        ({"deploy.xml": '<deploy xmlns="http://www.apache.org/ode/schemas/dd/2007/03"/>'}, SUN_PREFIXES, "dialect ode"),
        ({}, 'xmlns:x="http://schemas.oracle.com/bpel/extension"', "dialect oracle"),
        (NETBEANS | {"baton.xml": '<deployment xmlns="urn:baton:deployment" dialect="standard"/>'}, "", "(Clerk)"),
        ({"baton.xml": '<deployment xmlns="urn:baton:deployment" dialect="opensb"/>'}, "", "did you mean `openesb`?"),
    ],
)
def test_the_dialect_is_named_or_recognised(tmp_path, files, prefixes, shown):
    assert shown in check(tmp_path, {**files, "t.wsdl": wsdl(), "p.bpel": process(lines("1"), attributes=prefixes)})


def test_a_property_of_jms_that_a_reply_would_lose_is_refused(tmp_path):
    to = '<to variable="out" sxnmp:nmProperty="org.glassfish.openesb.jms.outbound.priority"/>'

    assert "a <reply> cannot carry" in check(tmp_path, project(lines("1") + assign(("9", to))))


def test_a_version_without_a_record_of_its_dialect_stays_standard(node):
    """Its sources are then what a release without dialects stored: the process and its WSDL, and nothing else."""
    files = project(f'<empty sun:turbo="yes"/>{lines("count($in.p/title)")}')
    with pytest.raises(ApiError, match="sun:turbo"):
        node.api.deploy_zip(files)
    node.api.deploy_zip(files | {"baton.xml": '<deployment xmlns="urn:baton:deployment" dialect="standard"/>'})

    node.restart()

    assert texts(post(node)) == ["0"]
    assert node.api.process("Clerk")["dialect"] is None
    node.api.deploy_zip(project(lines("count($in.p/title)")))
    node.restart()
    assert texts(post(node)) == ["1"]


def test_build_output_backups_and_other_tools_files_are_passed_over(node):
    stale = process(lines("'stale'"))
    leftovers = {
        "build/clerk.bpel": stale,
        "build/removed.bpel": process(lines("'stale'"), name="Removed"),
        "build/t.wsdl": wsdl().replace("/counter", "/old"),
        "src/clerk.bpel.bak": stale,
        "src/clerk.layout": '<process xmlns="urn:an-editor"/>',
        "test/first/Output.xml": "",
    }

    node.api.deploy_zip(project(lines("'fresh'")) | leftovers)

    assert texts(post(node)) == ["fresh"]
    assert [it["name"] for it in node.api.items("processes")] == ["Clerk"]


def test_a_process_that_has_no_source_is_not_passed_over_in_silence(tmp_path):
    files = project(lines("1"))
    other = process(lines("2"), name="Other", operation="tell")

    built = check(tmp_path / "a", files | {"build/clerk.bpel": files["src/clerk.bpel"], "build/other.bpel": other})
    kept = check(tmp_path / "b", files | {"deploy/clerk.bpel": process(lines("2"))})

    assert ("warning[passedOver]" in built, "build/other.bpel" in built, "build/clerk" in built) == (True, True, False)
    assert "error[duplicateProcess]" in kept


def test_two_different_sources_of_one_process_are_still_refused(tmp_path):
    printed = check(tmp_path, project(lines("1")) | {"src/Copy of clerk.bpel": process(lines("2"))})

    assert "error[duplicateProcess]" in printed
