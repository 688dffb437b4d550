"""A schema's patterns follow that schema language's own rules. `xmllint` and Node.js are the judges."""

import json
import subprocess
from xml.sax.saxutils import escape, quoteattr

PROCESS = """<process name="p" xmlns="urn:baton:process">
  <receive operation="go" variable="x" schema="schema" createInstance="yes"/>
</process>"""
VALUES = [
    "a",
    "ab",
    "b-c",
    "A.1",
    "a b",
    "a\rb",
    "_",
    "é",
    "Ω",
    "٣",
    "12",
    "$5",
    "^a$",
    "€",
    "&",
    "-",
    "[",
    "<a>",
    "{",
    "😀",
]
XSD_PATTERNS = [
    r"[\p{IsBasicLatin}-[\p{C}]]+",
    r"[a-z-[aeiou]]\-?[^\s]*",
    r"[\p{IsGreek}\p{IsLatin-1Supplement}]",
    r"a|b|1",
    r"^a$",
    r"$\d",
    r"\i\c*",
    r"[a&&b~~]",
    r"a.b",
    r"\P{L}{2}|\p{Lu}.*",
    r"[^\-\d]{1,2}",
    r"[\p{L}\d]{1,350}",
]
ECMA_PATTERNS = [
    r"^[\w-.]+$",
    r"^[a-\d]+$",
    r"^[[\]]$",
    r"^[a&&b~~]$",
    r"^[+--]$",
    r"^[^]$|[]",
    r"^\<a\>$",
    r"^{$|a{,2}",
    r"^a.b$",
    r"\b",
    r"^\uD83D\uDE00$|\xE9",
    r"a\sb|\cMb|[\b]",
]


def accepted(api, body, **options):
    response = api.try_call("p", "go", body, **options)
    assert response.status_code in (202, 422), response.text
    return response.status_code == 202


def xsd(pattern):
    return f"""<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="v"><simpleType>
      <restriction base="string"><pattern value={quoteattr(pattern)}/></restriction>
    </simpleType></element></schema>"""


def test_xml_schema_patterns_agree_with_xmllint(api, tmp_path):
    documents = {f"{n}.xml": f"<v>{escape(value, {chr(13): '&#13;'})}</v>".encode() for n, value in enumerate(VALUES)}
    for name, document in documents.items():
        (tmp_path / name).write_bytes(document)
    for pattern in XSD_PATTERNS:
        (tmp_path / "s.xsd").write_text(xsd(pattern), "utf-8")
        command = ["xmllint", "--nonet", "--noout", "--schema", "s.xsd", *documents]
        verdicts = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).stderr.splitlines()
        # Its tables of Unicode are older than emoji.
        names = list(documents)[:-1]
        expected = [name for name in names if f"{name} validates".encode() in verdicts]
        api.deploy_files({"p.xml": PROCESS, "schema": xsd(pattern)})
        found = [name for name in names if accepted(api, documents[name], headers={"content-type": "text/xml"})]
        assert found == expected != [], pattern


def test_a_refusal_quotes_the_pattern_as_it_was_written(api):
    api.deploy_files({"p.xml": PROCESS, "schema": xsd(r"^\d+$")})
    detail = api.try_call("p", "go", b"<v>1</v>", headers={"content-type": "text/xml"}).json()["detail"]
    assert r"'^\d+$' (in XML Schema, ^ and $ stand for themselves" in detail
    api.deploy_files({"p.xml": PROCESS, "schema": json.dumps({"pattern": "^[a-c].$"})})
    assert "'^[a-c].$'" in api.try_call("p", "go", "x").json()["detail"]


def test_json_schema_patterns_agree_with_javascript(api):
    script = """const [patterns, values] = JSON.parse(process.argv[1]);
      console.log(JSON.stringify(patterns.map(pattern => values.filter(value => RegExp(pattern).test(value)))))"""
    # Without the flag `u`, which refuses most of these, JavaScript takes an emoji for two characters.
    cases = json.dumps([ECMA_PATTERNS, VALUES[:-1]])
    answers = json.loads(subprocess.run(["node", "-e", script, cases], capture_output=True, check=True).stdout)
    for pattern, expected in zip(ECMA_PATTERNS, answers, strict=True):
        api.deploy_files({"p.xml": PROCESS, "schema": json.dumps({"items": {"pattern": pattern}})})
        assert [value for value in VALUES[:-1] if accepted(api, [value])] == expected != [], pattern
        if "uD83D" in pattern:
            assert accepted(api, ["😀"])


def test_patterns_are_found_wherever_a_json_schema_has_them_and_nowhere_else(api):
    schema = {
        "patternProperties": {r"^x[\w-.]$": {"type": "integer"}},
        "properties": {
            "enum": {"pattern": r"^[\w-.]$"},
            "fixed": {"const": {"pattern": "a.b"}},
            "same": {"$ref": "#/patternProperties/%5Ex%5B%5Cw-.%5D$"},
        },
    }
    api.deploy_files({"p.xml": PROCESS, "schema": json.dumps(schema)})
    assert accepted(api, {"x.": 1, "enum": "-", "fixed": {"pattern": "a.b"}, "same": 2})
    assert not any(accepted(api, body) for body in [{"x-": "1"}, {"enum": "!"}, {"same": "2"}])


def test_a_pattern_may_have_a_long_count(api):
    api.deploy_files({"p.xml": PROCESS, "schema": xsd(r"\c{1,1000}")})
    names = [f"<v>{'é' * count}</v>".encode() for count in (1000, 1001)]
    assert [accepted(api, name, headers={"content-type": "text/xml"}) for name in names] == [True, False]
    api.deploy_files({"p.xml": PROCESS, "schema": json.dumps({"pattern": "^.{1,8000}$"})})
    assert [accepted(api, text) for text in ("x" * 8000, "x" * 8001, "x\rx")] == [True, False, False]
