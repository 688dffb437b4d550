"""`baton init`, `--watch`, and the schema that editors use."""

import re
import subprocess
from xml.etree import ElementTree

import pytest

from harness import EXAMPLES, ROOT, eventually, run_baton
from harness.scenario import process

XS = "{http://www.w3.org/2001/XMLSchema}"
UNKNOWN = "zzzzzzzzzzzz"


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    file = tmp_path_factory.mktemp("schema") / "baton.xsd"
    file.write_text(run_baton("schema").stdout)
    return file


def validate(schema, *files):
    return subprocess.run(["xmllint", "--noout", "--schema", schema, *files], capture_output=True, text=True)


def test_init_writes_a_valid_process_whose_scenarios_pass_and_overwrites_nothing(tmp_path):
    folder = tmp_path / "my shop"
    assert run_baton("init", folder, "--name", "refund").returncode == 0
    assert "2 passed, 0 failed. All 4" in run_baton("test", "--explore", cwd=folder).stdout
    assert validate(folder / "baton.xsd", folder / "refund.xml").returncode == 0

    (folder / "refund.xml").write_text("mine")
    again = run_baton("init", folder, "--name", "refund")
    assert (again.returncode, "exists already" in again.stderr, (folder / "refund.xml").read_text()) == (
        1,
        True,
        "mine",
    )
    assert run_baton("init", folder, "--name", "../up").returncode == 2


def test_a_watched_folder_is_deployed_on_each_good_save_even_with_the_database_inside_it(new_node, tmp_path):
    run_baton("init", tmp_path)
    file, good = tmp_path / "order.xml", (tmp_path / "order.xml").read_text()
    file.write_text(good.replace("<pick", "<pik"))
    node = new_node("--deploy", ".", "--watch", cwd=tmp_path).start()
    assert node.api.items("processes") == []

    file.write_text(good)
    eventually(lambda: node.api.items("processes"))
    file.write_text(good.replace("$order.item", "$odrer.item"))
    node.wait_for_log(r"(?s)odrer.*so nothing changes")
    assert node.api.process("order")["version"] == 1

    (tmp_path / "order.test.xml").write_text("<half")
    (tmp_path / ".draft").write_text(good.replace("30d", "31d"))
    (tmp_path / ".draft").rename(file)
    eventually(lambda: node.api.process("order")["version"] == 2)


def test_the_examples_are_valid_against_the_schema(schema):
    files = [*EXAMPLES.rglob("*.xml"), *(ROOT / "examples").rglob("*.xml")]
    done = validate(schema, *[file for file in files if not file.name.endswith((".test.xml", "library.xml"))])
    assert done.returncode == 0, done.stderr


class Grammar:
    def __init__(self, file):
        self.parts = {(part.tag, part.get("name")): part for part in ElementTree.parse(file).getroot()}

    def declared(self, part, kind, group):
        found = {one.get("name"): one.get("type") for one in part.iter(XS + kind)}
        for reference in part.iter(XS + group):
            if reference.get("ref"):
                found |= self.declared(self.parts[XS + group, reference.get("ref")], kind, group)
        return found

    def attributes(self, kind):
        return self.declared(self.parts[XS + "complexType", kind], "attribute", "attributeGroup")

    def children(self, kind):
        found = self.declared(self.parts[XS + "complexType", kind], "element", "group")
        return {name: kind for name, kind in found.items() if name != "documentation"}

    def values(self, kind):
        return {one.get("value") for one in self.parts[XS + "simpleType", kind].iter(XS + "enumeration")}

    def places(self):
        """The shortest path to each pair of an element's name and type."""
        found, pending = {}, [(["process"], "process")]
        for path, kind in pending:
            if found.setdefault((path[-1], kind), path) is path:
                pending += [([*path, name], inner) for name, inner in self.children(kind).items()]
        return found


def document(path, attributes="", inside=""):
    # The compiler reads the children of these only if they have a target.
    given = {"process": 'xmlns="urn:baton:process"', "invoke": 'queue="q"', "send": 'queue="q"'}
    if path[-1] == "column":
        given["receive"] = 'directory="d"'
    if path[-1] in ("part", "parts", "pages"):
        given["invoke"] = 'url="http://localhost/"'
    opening = [f"<{name} {given.get(name, '')}>" for name in path]
    return "".join(opening)[:-1] + f" {attributes}>{inside}" + "".join(f"</{name}>" for name in reversed(path))


def test_the_schema_has_exactly_the_elements_attributes_and_choices_that_the_compiler_takes(schema, tmp_path):
    """Where the compiler meets an unknown name, it lists those that it knows."""
    grammar, wanted = Grammar(schema), {}
    for (name, kind), path in grammar.places().items():
        if kind == "html":  # It holds any markup.
            continue
        (tmp_path / f"{name}-{kind}.xml").write_text(document(path, f'{UNKNOWN}=""', f"<{UNKNOWN}/>"))
        wanted[f"{name}-{kind}", "unknownAttribute"] = set(grammar.attributes(kind))
        wanted[f"{name}-{kind}", "unknownElement"] = set(grammar.children(kind))
    choices = {
        kind: (path, attribute)
        for (_, owner), path in reversed(grammar.places().items())
        for attribute, kind in grammar.attributes(owner).items()
        if kind
    }
    sources = {"records": 'directory="d"', "missed": 'schedule="1h"', "overlap": 'schedule="1h"'}
    sources["content"] = 'directory="d"'
    sources["as"] = 'wsdl="empty.wsdl" operation="o"'
    (tmp_path / "empty.wsdl").write_text('<definitions xmlns="http://schemas.xmlsoap.org/wsdl/"/>')
    for kind, (path, attribute) in choices.items():
        source = sources.get(kind, 'operation="o"' if path[-1] == "receive" else "")
        (tmp_path / f"{kind}.xml").write_text(document(path, f'{attribute}="{UNKNOWN}" {source}'))
        wanted[kind, "invalidValue"] = grammar.values(kind)

    report = run_baton("check", tmp_path).stdout
    found = {}
    for code, message, file in re.findall(r"error\[(\w+)\]: (.*)\n *--> .*/(.*)\.xml:", report):
        if UNKNOWN in message and (
            listed := re.search(r"(?:one of: |must be |possible here)(.*?)(, found|$)", message)
        ):
            found[file, code] = set(filter(None, re.split(", | or ", listed[1])))
    assert {key: found.get(key) for key in wanted} == wanted


def test_a_lone_file_brings_its_json_schema_and_what_that_refers_to(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/id.json").write_text('{"$defs": {"id": {"type": "integer"}}}', "utf-16")
    (tmp_path / "order.json").write_text('{"properties": {"id": {"$ref": "parts/id.json#/$defs/id"}}}', "utf-8-sig")
    (tmp_path / "p.xml").write_text(process("p", '<receive operation="o" schema="order.json" createInstance="yes"/>'))
    done = run_baton("check", tmp_path / "p.xml")
    assert done.returncode == 0, done.stdout
