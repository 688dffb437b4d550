"""XQuery in both languages, and what queries and stylesheets get from the step that runs them."""

from datetime import datetime
from uuid import UUID
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest

from bench import order_loop
from harness import ApiError, Reply, eventually, run_baton
from harness.scenario import process

XML = {"content-type": "application/xml"}
ORDER = '<order><line sku="pen" price="0.10"/><line sku="ink" price="0.20"/></order>'
XQUERY = "urn:oasis:names:tc:wsbpel:2.0:sublang:xquery1.0"
BEA = "http://www.bea.com/xquery/xquery-functions"
MODULE = 'module namespace m = "urn:m";\ndeclare function m:twice($n) { 2 * $n };'
START = '<receive operation="run" variable="in" createInstance="yes"/>'


def mapper(expression, before=""):
    reply = f'<reply operation="run"><body>{escape(expression)}</body></reply>'
    return {"mapper.xml": process("mapper", START + before + reply)}


def run(api, expression, files, body=ORDER):
    api.deploy_files(mapper(expression) | files)
    return api.try_call("mapper", "run", body, headers=XML)


def stylesheet(output, body):
    return f"""<xsl:stylesheet version="2.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:b="{BEA}"
      exclude-result-prefixes="b">{output}<xsl:template match="/">{body}</xsl:template></xsl:stylesheet>"""


def errors(action, *arguments):
    with pytest.raises(ApiError) as refused:
        action(*arguments)
    return [one for one in refused.value.problem["diagnostics"] if one["severity"] == "error"]


def fault_of(api, expression, files):
    caught = f"""<scope><faultHandlers><catch faultName="expressionFailed">
      <assign variable="said">$fault.message</assign></catch></faultHandlers>
      <assign variable="said">{escape(expression)}</assign></scope>"""
    api.deploy_files(mapper("{said: $said}", caught) | files)
    return api.call("mapper", "run", ORDER, headers=XML)["said"]


def test_a_result_is_xml_text_or_json_as_fits(api):
    queries = {
        "one.xq": "<total>{sum(//@price/xs:decimal(.))}</total>",
        "many.xq": "sum(//@price/xs:decimal(.)), 12345678901234567890, true(), //line[1]/@sku, <a/>, 1.5e0",
        "none.xq": "//nothing",
    }
    answer = run(api, '$in | xquery("one.xq")', queries)
    assert (answer.headers["content-type"], answer.text) == ("application/xml", "<total>0.3</total>")
    each = '$in | [xquery("many.xq"), xquery("none.xq"), (xquery("one.xq") | xpath("/total"))]'
    assert run(api, each, queries).json() == [[0.3, 12345678901234567890, True, "pen", "<a/>", 1.5], None, "0.3"]


def test_values_become_the_types_that_the_query_declares(api):
    query = """declare variable $order as element(order) external; declare variable $text as element()* external;
      declare variable $due as xs:date external; declare variable $code as xs:string external;
      declare variable $counts as xs:int+ external; declare variable $none as xs:string? external;
      declare variable $any external; declare variable $plain external; declare variable $rate external;
      declare variable $default external := 'as declared';
      count($order/line), $text/name(), $due + xs:dayTimeDuration('P1D'), $code, sum($counts), empty($none),
      name($any/*), $plain, $rate * 3, $default"""
    given = """{order: $in, text: ["<a/>", "<b/>"], due: "2030-01-31", code: 7, counts: [1, "2", 3.0], none: null,
      any: $in, plain: "<b>", rate: 0.1}"""
    answer = run(api, f'xquery("q.xq"; {given})', {"q.xq": query})
    assert answer.json() == [2, "a", "b", "2030-02-01", "7", 6, True, "order", "<b>", 0.3, "as declared"]


@pytest.mark.parametrize(
    ("query", "given", "said"),
    [
        ("<a>\n {xs:date(//line[1]/@sku)}</a>", "{}", ["q.xq, line 2, column 3: FORG0001"]),
        ("declare variable $rate external := 1; $rate", "{rat: 2}", ["no external variable `rat`", "`rate`"]),
        ("declare variable $a as element() external; $a", '{a: "<a"}', ["$a of q.xq"]),
        ("doc('mapper.xml')", "{}", ["FODC000"]),
        ("declare function local:f($n) { 1 + local:f($n) }; local:f(1)", "{}", ["q.xq, line 1", "function calls"]),
    ],
)
def test_a_dynamic_error_is_a_fault_that_says_what_and_where(api, query, given, said):
    message = fault_of(api, f'$in | xquery("q.xq"; {given})', {"q.xq": query})
    assert [part for part in said if part not in message] == [], message


def test_a_static_error_is_refused_at_its_place_in_the_module(api):
    files = {
        "q.xq": 'import module namespace m = "urn:m" at "lib/m.xqm"; 1',
        "lib/m.xqm": MODULE.replace("* $n", "* $m"),
    }
    [error] = errors(api.deploy_files, mapper('xquery("q.xq")') | files)
    assert (error["file"], error["line"], error["column"]) == ("lib/m.xqm", 2, 36)
    assert error["message"].startswith("XPST0008")


def test_modules_and_schemas_are_found_by_check_and_stored_with_the_version(node, tmp_path):
    schema = '<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:s"><element name="a"/></schema>'
    query = """xquery version "1.0" encoding "windows-1252"; import module namespace m = "urn:m" at "lib/m.xqm";
      import schema namespace s = "urn:s" at "lib/s.xsd"; m:twice(4), <s:a/> instance of schema-element(s:a), '€'"""
    files = mapper('xquery("q.xq")') | {"q.xq": query, "lib/m.xqm": MODULE, "lib/s.xsd": schema}
    files = {name: text.encode("cp1252" if name == "q.xq" else "utf-16") for name, text in files.items()}
    (tmp_path / "lib").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    checked = run_baton("check", tmp_path / "mapper.xml")
    assert checked.returncode == 0, checked.stdout + checked.stderr
    node.api.deploy_files(files)
    node.kill()
    assert node.start().api.call("mapper", "run") == [8, True, "€"]


@pytest.mark.parametrize("name", ["m.xqm", "q.xq"])
def test_a_library_with_a_broken_query_is_refused(tmp_path, name):
    files = {"m.xqm": MODULE, "q.xq": 'import module namespace m = "urn:m" at "m.xqm";\nm:twice(2 * 1)'}
    (tmp_path / "library.xml").write_text('<library xmlns="urn:baton:library" name="shared"/>')
    for path, text in files.items():
        (tmp_path / path).write_text(text)
    assert run_baton("check", tmp_path).returncode == 0
    (tmp_path / name).write_text(files[name].replace("2 * ", "2 * $"))
    checked = run_baton("check", tmp_path)
    assert checked.returncode != 0
    assert f"{name}:2:" in checked.stdout + checked.stderr


def test_uuids_differ_and_the_time_is_that_of_the_step(api):
    files = {
        "q.xq": "fn-bea:uuid(), fn-bea:uuid()",
        "now.xq": "current-dateTime()",
        "s.xsl": stylesheet("", '<xsl:value-of select="b:uuid(), b:uuid()"/>'),
    }
    earlier = '<assign variable="first">xquery("q.xq")</assign>'
    ids = '$first + xquery("q.xq") + xquery("q.xq") + ($in | xslt("s.xsl") / " ")'
    api.deploy_files(mapper(f'{{ids: ({ids}), at: xquery("now.xq"), now: now}}', earlier) | files)
    answers = [api.call("mapper", "run", ORDER, headers=XML) for _ in range(2)]
    assert len({UUID(one) for answer in answers for one in answer["ids"]}) == 16
    assert datetime.fromisoformat(answers[0]["at"]).timestamp() == pytest.approx(answers[0]["now"], abs=0.001, rel=0)


def test_an_activity_that_is_retried_gets_the_same_uuid(api):
    api.deploy_files(mapper('error(xquery("q.xq"))') | {"q.xq": "fn-bea:uuid()"})
    api.try_call("mapper", "run", wait="0s")
    [found] = eventually(lambda: api.instances(status="incident"))
    first = api.instance(found["id"])["fault"]["message"]
    assert UUID(first[-36:]).version == 4
    api.act(found["id"], "retry")
    assert api.wait_for_status(found["id"], "incident")["fault"]["message"] == first


def test_what_xsl_output_asks_for_reaches_a_partner_and_a_file(start_node, partner, tmp_path):
    output = '<xsl:output encoding="ISO-8859-1" indent="yes" doctype-system="a.dtd" cdata-section-elements="b"/>'
    page = '<html><body><xsl:value-of select="\'&lt;i>é\'" disable-output-escaping="yes"/><br/></body></html>'
    files = {
        "x.xsl": stylesheet(output, "<a><b>é&lt;</b><c>€</c></a>"),
        "h.xsl": stylesheet('<xsl:output indent="no"/>', page),
    }
    url, api = partner.on("/in", Reply()), start_node("--files", tmp_path).api
    body = '<body>$in | xslt("x.xsl")</body>'
    api.deploy_files(
        mapper('$in | xslt("h.xsl")', f'<invoke url="{url}">{body}</invoke><write file="a.xml">{body}</write>') | files
    )
    answer = api.call("mapper", "run", ORDER, headers=XML, wait="30s")
    assert answer == "<html><body><i>é<br></body></html>"
    [sent] = partner.requests()
    assert sent.body == (tmp_path / "a.xml").read_bytes()
    assert sent.body.splitlines() == [
        b'<?xml version="1.0" encoding="ISO-8859-1"?>',
        b'<!DOCTYPE a SYSTEM "a.dtd">',
        b"<a>",
        b"  <b><![CDATA[\xe9<]]></b>",
        b"  <c>&#8364;</c>",
        b"</a>",
    ]


def bpel(query, condition="false()"):
    """A process that replies with the result of the query. It has the property `t:first`, and an unset `$unset`."""
    copy = f'<from><![CDATA[{query}]]></from><to variable="order" part="body"/>'
    files = order_loop.files(
        condition, '<from>$total + 1</from><to variable="total"/>', f"<assign><copy>\n{copy}</copy></assign>"
    )
    aliases = f"""<v:property name="first" type="x:string"/>
      <v:propertyAlias propertyName="t:first" messageType="t:Order" part="body">
      <v:query queryLanguage="{XQUERY}">let $all := line return $all[1]/@sku</v:query></v:propertyAlias>"""
    prefixes = 'xmlns:v="http://docs.oasis-open.org/wsbpel/2.0/varprop" xmlns:x="http://www.w3.org/2001/XMLSchema"'
    wsdl = (
        files["t.wsdl"].replace("<definitions", f"<definitions {prefixes}").replace("<portType", aliases + "<portType")
    )
    text = files["timed.bpel"].replace("<process", f'<process expressionLanguage="{XQUERY}"')
    return {
        "t.wsdl": wsdl,
        "timed.bpel": text.replace("<variables>", '<variables><variable name="unset" type="x:int"/>'),
    }


def ask_bpel(api):
    order = ORDER.replace("<order", '<t:order xmlns:t="urn:t"').replace("</order", "</t:order")
    return api.try_call("timed", "run", order, headers=XML)


def test_a_query_in_ws_bpel_has_variables_modules_and_the_standards_functions(api):
    query = """import module namespace m = "urn:m" at "m.xqm";
      <t:order first="{b:getVariableProperty('order', 't:first')}" total="{m:twice($total)}" id="{fn-bea:uuid()}">{
        for $line in $order.body/line order by $line/@sku return b:doXslTransform('s.xsl', $line),
        if ($total > 9) then $unset else ()
      }</t:order>"""
    files = {"m.xqm": MODULE, "s.xsl": stylesheet("", '<item sku="{line/@sku}"/>')}
    api.deploy_files(bpel(query, "let $last := 3 return $i le $last") | files)
    answer = ask_bpel(api)
    assert answer.is_success, answer.text
    order = ElementTree.fromstring(answer.text)
    assert (order.get("first"), order.get("total"), UUID(order.get("id")).version) == ("pen", "6", 4)
    assert [(item.tag, item.get("sku")) for item in order] == [("item", "ink"), ("item", "pen")]


@pytest.mark.parametrize(
    ("query", "said"),
    [("<a>{$unset}</a>", "uninitializedVariable"), ("<a>{xs:date('x' || $i)}</a>", "FORG0001")],
)
def test_a_query_in_ws_bpel_faults_as_an_expression_does(api, query, said):
    api.deploy_files(bpel(query))
    assert said in ask_bpel(api).text


@pytest.mark.parametrize(
    ("query", "below", "code"),
    [("<a>\n{1 +}</a>", 1, "XPST0003"), ("<a>{$nothing}</a>", 0, "XPST0008"), ("<a>{b:nothing()}</a>", 0, "XPST0017")],
)
def test_a_static_error_in_ws_bpel_has_its_line_and_code(api, query, below, code):
    files = bpel(query)
    [error] = errors(api.deploy_files, files)
    line = files["timed.bpel"].partition("<![CDATA[")[0].count("\n") + 1 + below
    assert (error["file"], error["line"], error["message"][:8]) == ("timed.bpel", line, code)
