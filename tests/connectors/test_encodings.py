"""What a process writes or sends agrees with its declared encoding, and files are read in the one that they have."""

import base64
import subprocess
from xml.etree import ElementTree

import pytest

from harness import Reply, eventually

LATIN = '<?xml version="1.0" encoding="ISO-8859-1"?>'
UNICODE = '<?xml version="1.0" encoding="UTF-8"?>'
ORDER = "<order><name>Käse für 5 € ]]&gt; Łódź</name></order>"


def process(activities):
    return f"""<process name="p" xmlns="urn:baton:process">
      <receive operation="go" variable="x" createInstance="yes"/>{activities}
    </process>"""


def replying(body, attributes="", before=""):
    return process(f'{before}<reply operation="go" {attributes}><body>{body}</body></reply>')


def writing(attributes, body="$x"):
    return process(f'<write {attributes}><body>{body}</body></write><reply operation="go"/>')


def stylesheet(output, template='<o:r xmlns:o="urn:o" a="{//name}"><n><x:value-of select="//name"/></n></o:r>'):
    return f"""<x:stylesheet version="1.0" xmlns:x="http://www.w3.org/1999/XSL/Transform">
      <x:output {output}/><x:template match="/">{template}</x:template></x:stylesheet>"""


def go(api, body, content_type=None):
    return api.try_call("p", "go", body, headers=content_type and {"content-type": content_type})


@pytest.fixture
def root(tmp_path):
    return tmp_path / "files"


@pytest.fixture
def node(start_node, root):
    return start_node("--files", root)


def test_text_goes_in_its_charset_or_not_at_all(api):
    api.deploy(replying("$x.text", 'contentType="text/csv; charset={$x.charset}"'))
    for charset, text in [
        ("ISO-8859-1", "café"),
        ("windows-1252", "5 €"),
        ("ISO-8859-15", "5 €"),
        ("US-ASCII", "plain"),
        ("Shift_JIS", "注文"),
        ("UTF-16", "5 € 😀"),
        ("UTF-16BE", "5 €"),
    ]:
        assert go(api, {"text": text, "charset": charset}).content == text.encode(charset), charset
    for charset, character in [
        ("ISO-8859-1", "€"),
        ("latin1", "“"),
        ("ISO-8859-9", "€"),
        ("US-ASCII", "é"),
        ("Shift_JIS", "¥"),
        ("GB2312", "國"),
    ]:
        refused = go(api, {"text": f"a {character}", "charset": charset})
        assert refused.status_code == 500, charset
        assert f"`{character}` (U+{ord(character):04X}) cannot be written as {charset}" in refused.text


def test_xml_and_json_escape_what_their_charset_lacks(api):
    api.deploy(replying("$x.body", 'contentType="{$x.type}"'))
    document = '<a b="€>"><!--é--><![CDATA[<€]]>é€</a>'
    escaped = '<a b="&#8364;>"><!--é--><![CDATA[<]]>&#8364;<![CDATA[]]>é&#8364;</a>'
    for declaration, content_type in [(LATIN, "text/xml"), (UNICODE, "text/xml; charset=ISO-8859-1")]:
        reply = go(api, {"body": declaration + document, "type": content_type})
        assert reply.content == (LATIN + escaped).encode("latin-1")
        assert reply.headers["content-type"].lower() == "text/xml; charset=iso-8859-1"
    reply = go(api, {"body": LATIN + document, "type": "text/xml; charset=utf-8"})
    assert reply.content == (UNICODE + document).encode()
    assert "cannot be written as" in go(api, {"body": "<Łódź/>", "type": "text/xml; charset=ISO-8859-1"}).text
    reply = go(api, {"body": ["é😀"], "type": "application/json; charset=us-ascii"})
    assert reply.content == rb'["\u00e9\ud83d\ude00"]'


def test_a_content_type_header_gives_the_charset_too(api, partner):
    header = '<header name="Content-Type">"text/plain; charset=ISO-8859-1"</header><body>$x</body>'
    url = partner.on("/orders", Reply())
    api.deploy(process(f'<invoke url="{url}">{header}</invoke><reply operation="go">{header}</reply>'))
    assert go(api, "café").content == b"caf\xe9"
    assert partner.requests()[0].body == b"caf\xe9"


def test_xml_that_is_passed_on_keeps_its_bytes_unless_a_label_is_false(api):
    api.deploy(replying("$x"))
    for content, content_type in [
        ((LATIN + "\r\n<a>é</a>").encode("latin-1"), "text/xml"),
        ("<a>é</a>".encode("latin-1"), "text/xml; charset=latin1"),
        ('<?xml version="1.0" encoding="UTF-16"?><a>é</a>'.encode("utf-16"), "text/xml"),
    ]:
        reply = go(api, content, content_type)
        assert (reply.content, reply.headers["content-type"]) == (content, content_type)
    reply = go(api, (LATIN + "<a>é</a>").encode("latin-1"), "text/xml; charset=utf-8")
    assert reply.headers["content-type"] == "text/xml; charset=ISO-8859-1"
    assert go(api, (LATIN + "<a>é</a>").encode(), "text/xml; charset=utf-8").content == (UNICODE + "<a>é</a>").encode()


@pytest.mark.parametrize(
    ("attributes", "body"),
    [
        ("", "$x"),
        ("", '$x + " "'),
        ('contentType="application/xml"', "$x"),
        ('contentType="text/xml; charset=windows-1252"', "$x"),
        ('contentType="text/xml; charset=UTF-16" newline="yes"', "$x"),
    ],
)
def test_an_xml_file_says_what_it_is_in(api, root, attributes, body):
    api.deploy(writing(f'file="out.xml" mode="replace" {attributes}', body))
    for declaration, encoding, content_type in [
        (LATIN, "latin-1", "text/xml"),
        (LATIN, "utf-8", "text/xml; charset=utf-8"),
        (LATIN, "utf-8", "text/plain"),
        (UNICODE, "latin-1", "text/xml; charset=ISO-8859-1"),
        ("", "latin-1", "text/xml; charset=ISO-8859-1"),
        ('<?xml version="1.0" standalone="yes"?>', "latin-1", "text/xml; charset=ISO-8859-1"),
        ('<?xml version="1.0" encoding="utf-16"?>', "utf-8", "text/xml"),
    ]:
        assert go(api, f"{declaration}<a>Köln</a>".encode(encoding), content_type).is_success
        written = (root / "out.xml").read_bytes()
        assert ElementTree.fromstring(written).text == "Köln", (declaration, content_type, written)


def test_appends_make_a_file_of_one_encoding(api, root):
    api.deploy(writing('file="log.txt" mode="append"'))
    for charset, encoding in [("ISO-8859-1", "latin-1"), ("utf-16", "utf-16"), ("utf-8", "utf-8-sig")]:
        assert go(api, "Köln".encode(encoding), f"text/plain; charset={charset}").is_success
    assert (root / "log.txt").read_bytes() == "Köln\n".encode() * 3

    api.deploy(writing('file="wide.txt" mode="append" contentType="text/plain; charset=UTF-16"'))
    for line in ["Köln", "Łódź\n", "Graz"]:
        assert go(api, line).is_success
    assert (root / "wide.txt").read_bytes() == "Köln\nŁódź\nGraz\n".encode("utf-16")


@pytest.mark.parametrize(
    ("start", "charset"),
    [(LATIN, "ISO-8859-1"), ("\ufeffcity\n", "UTF-16BE"), ("\ufeffcity\n", "UTF-16LE")],
)
def test_an_append_agrees_with_what_its_file_declares(api, root, start, charset):
    (root / "log").write_bytes(start.encode(charset))
    api.deploy(writing('file="log" mode="append" retry=""').replace('<reply operation="go"/>', ""))
    fault = api.wait_for_status(go(api, "Köln").json()["instanceId"], "incident")["fault"]
    assert f"charset={charset}" in fault["message"]

    api.deploy(writing(f'file="log" mode="append" contentType="text/plain; charset={charset}"'))
    assert go(api, "Köln").is_success
    assert (root / "log").read_bytes() == f"{start}Köln\n".encode(charset)


def test_base64_may_have_line_breaks(api):
    api.deploy(replying("$x | @base64d"))
    assert go(api, base64.encodebytes("Köln".encode() * 20), "text/plain").text == "Köln" * 20


def test_a_stylesheets_output_is_what_xsltproc_writes(api, root, tmp_path):
    (tmp_path / "order.xml").write_text(ORDER, "utf-8")
    text = '<x:value-of select="substring(//name, 1, 12)"/>'
    for sheet in [
        stylesheet('encoding="ISO-8859-1"'),
        stylesheet('encoding="ISO-8859-2" standalone="yes" doctype-system="r.dtd"'),
        stylesheet('encoding="US-ASCII" doctype-public="-//Shop//DTD R//EN" doctype-system="r.dtd"'),
        stylesheet('encoding="UTF-16"'),
        stylesheet('encoding="UTF-8" omit-xml-declaration="no" cdata-section-elements="n"'),
        stylesheet('method="text" encoding="windows-1252"', text),
    ]:
        (tmp_path / "s.xsl").write_text(sheet)
        command = ["xsltproc", "--nonet", "s.xsl", "order.xml"]
        expected = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
        newline = "no" if "text" in sheet else "yes"
        source = writing(f'file="out" mode="replace" newline="{newline}"', '$x | xslt("s.xsl")')
        api.deploy_files({"p.xml": source, "s.xsl": sheet})
        assert go(api, ORDER.encode(), "text/xml").is_success
        assert (root / "out").read_bytes() == expected


def test_a_stylesheets_encoding_holds_in_cdata_without_a_declaration_and_under_another_type(api):
    for output in ['cdata-section-elements="n"', 'omit-xml-declaration="yes"']:
        sheet = stylesheet(f'encoding="ISO-8859-1" {output}')
        api.deploy_files({"p.xml": replying('$x | xslt("s.xsl")'), "s.xsl": sheet})
        reply = go(api, ORDER.encode(), "text/xml")
        assert ElementTree.fromstring(reply.content).findtext("n") == "Käse für 5 € ]]> Łódź"
        assert (b"<![CDATA[K\xe4se" in reply.content) == reply.content.startswith(b"<?xml") == ("cdata" in output)
    sheet = stylesheet('method="text" encoding="ISO-8859-1"', "Käse")
    api.deploy_files({"p.xml": replying('$x | xslt("s.xsl")', 'contentType="text/csv"'), "s.xsl": sheet})
    reply = go(api, ORDER.encode(), "text/xml")
    assert (reply.content, reply.headers["content-type"]) == (b"K\xe4se", "text/csv; charset=ISO-8859-1")


def test_a_csv_is_read_in_its_own_encoding_and_an_odd_row_is_alone_in_failing(api, root):
    api.deploy("""<process name="p" xmlns="urn:baton:process">
      <receive directory="in" settle="0s" records="csv" variable="row" createInstance="yes"/>
      <send queue="rows"><body>[$row[]]</body></send>
    </process>""")
    eventually((root / "in").exists)
    for content, rows in [
        ("name,city\nMichał,Łódź\n".encode("cp1250"), [["Michał", "Łódź"]]),
        (b'sku;name;price\nA1;tea;5,00\nA2;"open;7,00\nA3;jam;2,50\n', [["A1", "tea", "5,00"], ["A3", "jam", "2,50"]]),
    ]:
        (root / "draft").write_bytes(content)
        (root / "draft").rename(root / "in/rows.csv")
        assert sorted(message["body"] for message in api.take("rows", len(rows))) == rows
    assert [message["body"] for message in api.take("DLQ.files.p")] == ['A2;"open;7,00']
