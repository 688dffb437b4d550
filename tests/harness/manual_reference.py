"""Writes the pages of the reference that the binary knows by itself. `make docs` runs it.

To change what one of them says, change the help text, the route's or field's comment, the schema or the metric's help.
"""

import re
import tempfile
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from json import loads
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

from .client import Client, Json
from .node import Node, run_baton
from .partner import Partner, Reply
from .postgres import Postgres
from .scenario import process
from .system import ROOT
from .waiting import eventually

FOLDER = ROOT / "docs/reference"


def output(*arguments: str) -> str:
    return run_baton(*arguments, check=True).stdout


def page(title: str, source: str, introduction: str, parts: Iterable[str]) -> str:
    notice = f"<!-- `make docs` generates this page from {source}. Do not edit it. -->"
    return "\n\n".join(filter(None, [f"# {title}", notice, wrap(introduction), *parts])) + "\n"


def wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(one_line(text), 120, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def one_line(text: str) -> str:
    return " ".join(text.split())


def bullets(items: Iterable[str]) -> str:
    return "\n".join(wrap(f"- {item}", "  ") for item in items)


def table(head: list[str], rows: list[list[str]]) -> str:
    """Leaves out the columns that no row uses."""
    used = [at for at in range(len(head)) if any(row[at] for row in rows)]
    lines = [[row[at].replace("|", r"\|") for at in used] for row in [head, ["---"] * len(head), *rows]]
    return "\n".join(one_line(f"| {' | '.join(line)} |") for line in lines)


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


# Commands


@dataclass(frozen=True)
class Help:
    command: str
    about: str
    usage: str
    # Each heading with its entries, which are a name and a description.
    sections: list[tuple[str, tuple[tuple[str, str], ...]]]


def helps(*words: str) -> Iterator[Help]:
    """The command's own help, and that of each command below it."""
    about, usage, rest = re.split(r"\nUsage: \S+(.*)\n", output(*words, "--help"), maxsplit=1)
    sections = {}
    for heading, body in re.findall(r"^(\S.*):\n((?: .*\n|\n)+)", rest, re.MULTILINE):
        entries = re.findall(r"^ {2,6}(\S+(?: \S+)*)(.*\n(?: {7}.*\n|\n)*)", body, re.MULTILINE)
        told = ((name, one_line(text)) for name, text in entries if name not in ("help", "-h, --help"))
        sections[heading] = tuple((name, text) for name, text in told if text)
    below = sections.pop("Commands", ())
    yield Help(" ".join(["baton", *words]), about, f"baton{usage}", [one for one in sections.items() if one[1]])
    for name, _ in below:
        yield from helps(*words, name)


def flags(entries: Iterable[tuple[str, str]]) -> str:
    def row(name: str, text: str) -> list[str]:
        note = re.compile(r" ?\[(env|also|default): (.*?)\]")
        notes = note.findall(text)
        # The help shows the value that a variable has now.
        variables = " or ".join(value.partition("=")[0] for kind, value in notes[::-1] if kind != "default")
        default = "".join(value if " " in value else f"`{value}`" for kind, value in notes if kind == "default")
        meaning = note.sub("", text)
        meaning = re.sub(r" ?\[possible values: (.*?)\]", lambda it: f" ({code(it[1].split(', '))})", meaning)
        meaning = re.sub(r" - ([\w-]+):", r"<br>`\1`:", meaning.replace(" Possible values:", ":"))
        return [f"`{name}`", meaning.strip(), default, re.sub(r"\b[A-Z_]{4,}\b", r"`\g<0>`", variables)]

    return table(["Argument", "Meaning", "Default", "Variable"], [row(*entry) for entry in entries])


def commands() -> str:
    found = list(helps())[1:]
    uses = Counter(section for one in found for section in one.sections if section[0] not in ("Arguments", "Options"))
    shared = [section for section, count in uses.items() if count > 2]
    parts = []
    for one in found:
        own = [section for section in one.sections if section not in shared]
        plain = [entry for heading, entries in own if heading in ("Arguments", "Options") for entry in entries]
        parts += [f"{'#' * len(one.command.split())} {one.command}", wrap(f"{one.about.strip()}."), f"`{one.usage}`"]
        parts.append(plain and flags(plain))
        parts += [f"**{heading}**\n\n{flags(rows)}" for heading, rows in own if heading not in ("Arguments", "Options")]
        for heading in (section[0].lower() for section in one.sections if section in shared):
            parts.append(f"It also takes the [{heading} flags](#{heading.replace(' ', '-')}-flags).")
    for heading, entries in shared:
        parts += [f"## {heading} flags", flags(entries)]
    introduction = """
        These are the commands of the `baton` binary, with their flags. Where a flag has an environment variable, you
        can set that instead. [Use the command line](../guides/use-the-command-line.md) has examples and exit codes."""
    return page("Commands", "`baton --help`", introduction, parts)


# Routes


def shape(schema: Json, named: Json) -> str:
    """What a value is, in a few words."""
    if name := schema.get("$ref", "").rpartition("/")[2] or next((it for it in named if named[it] == schema), ""):
        if name.startswith("Page_"):
            return f"a page of {shape(named[name]['properties']['items']['items'], named)}"
        return f"[{name}](#{name.lower()}-object)" if is_object(named[name]) else shape(named[name], {})
    if "enum" in schema:
        return code(schema["enum"])
    if "oneOf" in schema:
        return " or ".join(filter(None, (shape(one, named) for one in schema["oneOf"])))
    if "items" in schema:
        return f"array of {shape(schema['items'], named) or 'values'}"
    kinds = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type", "null")]
    return "time" if schema.get("format") == "date-time" else " or ".join(kind for kind in kinds if kind != "null")


def is_object(schema: Json) -> bool:
    return "properties" in schema or any(map(is_object, schema.get("oneOf", []))) or "allOf" in schema


def described(name: str, schema: Json, text: str, named: Json) -> str:
    default = f"default `{schema['default']}`" if schema.get("default") is not None else ""
    kind = "; ".join(filter(None, [shape(schema, named), default]))
    return f"`{name}`" + (f" ({kind})" if kind else "") + (f": {text}" if text else "")


def fields(schema: Json, named: Json) -> Iterator[str]:
    for part in schema.get("allOf", []):
        yield from [f"The fields of {shape(part, named)}"] if "$ref" in part else fields(part, named)
    for variant in schema.get("oneOf", []):
        own = dict(variant.get("properties", {}))
        tag = next((name for name, field in own.items() if len(field.get("enum", [])) == 1), None)
        when = f"If `{tag}` is {shape(own.pop(tag), named)}:" if tag else "One form:"
        rest = [line.rstrip(".") for line in fields(variant | {"properties": own}, named)]
        yield f"{when} {variant.get('description', '')} It has {'; '.join(rest) or 'no further fields'}."
    for name, field in schema.get("properties", {}).items():
        text = " ".join(one.get("description", "") for one in [field, *field.get("oneOf", [])]).strip()
        yield described(name, field, text, named)


def routes() -> str:
    document = loads(output("openapi"))
    named = document["components"]["schemas"]
    paths = document["paths"].items()
    operations = [(f"{method.upper()} {path}", one) for path, item in paths for method, one in item.items()]

    def parameters(operation: Json) -> dict[str, str]:
        given = [one for one in operation.get("parameters", []) if one["in"] != "path"]
        return {described(it["name"], it["schema"], it.get("description", ""), named): it["name"] for it in given}

    def body(message: Json) -> str:
        kind = shape(message.get("content", {}).get("application/json", {}).get("schema", {}), named)
        return (f" ({kind})" if kind else "") + (f": {message['description']}" if "description" in message else "")

    def answers(operation: Json) -> list[str]:
        return [f"Answers {status}{body(answer)}" for status, answer in operation["responses"].items()]

    uses = Counter(line for _, one in operations for line in parameters(one))
    shared = [line for line, count in uses.items() if count > 3]
    errors = Counter(line for _, one in operations for line in answers(one) if not re.match("Answers (2|404)", line))
    usual = {line for line, count in errors.items() if count > 7}

    parts = ["## Shared parameters", "Several routes take these, in the query or, if capitalised, as a header."]
    parts.append(bullets(sorted(shared, key=str.lower)))
    for tag in sorted({one["tags"][0] for _, one in operations}):
        parts.append(f"## {'SOAP' if tag == 'soap' else tag.capitalize()}")
        for route, one in (operation for operation in operations if operation[1]["tags"][0] == tag):
            own = [line for line in parameters(one) if line not in shared]
            if others := [name for line, name in parameters(one).items() if line in shared]:
                own.append(f"[Shared parameters](#shared-parameters): {code(others)}")
            if request := one.get("requestBody"):
                own.append(("Body" if request.get("required") else "Optional body") + body(request))
            own += [line for line in answers(one) if line not in usual]
            parts += [f"### `{route}`", wrap(f"{one['summary']}. {one.get('description', '')}"), bullets(own)]
    parts.append("## Objects")
    for name, schema in named.items():
        if is_object(schema) and not name.startswith("Page_"):
            parts += [f"### {name} object", wrap(schema.get("description", "")), bullets(fields(schema, named))]
    introduction = """
        These are the routes of the HTTP API, followed by the JSON objects that they take and give. [HTTP API](api.md)
        explains what they share, such as pages and the usual errors. A server has all this at `/openapi.json`."""
    return page("Routes", "`baton openapi`", introduction, parts)


# Elements

XS = "{http://www.w3.org/2001/XMLSchema}"


def elements() -> str:
    named = {(one.tag.removeprefix(XS), one.get("name")): one for one in fromstring(output("schema"))}

    def children(parent: Element, *skipped_groups: str) -> Iterator[Element]:
        for one in parent.iter():
            if one.tag == XS + "element":
                yield one
            elif one.tag == XS + "group" and one.get("ref") not in (None, "documented", *skipped_groups):
                yield from children(named["group", one.get("ref")], *skipped_groups)

    def attribute(one: Element) -> str:
        values = [it.attrib["value"] for it in named.get(("simpleType", one.get("type")), one).iter(XS + "enumeration")]
        name = f"**`{one.get('name')}`**" if one.get("use") == "required" else f"`{one.get('name')}`"
        return f"{name} ({code(values)})" if values else name

    def attributes(parent: Element) -> str:
        own = [attribute(one) for one in parent.iter(XS + "attribute")]
        groups = [one.get("ref") for one in parent.findall(XS + "attributeGroup")]
        return ", ".join(own + [f"[{group}](#{group}-attributes)" for group in groups if group in shared])

    shared = [name for kind, name in named if kind == "attributeGroup" and name not in ("activity", "foreign")]

    # Each name and type, with the elements in which it may stand.
    parents: dict[tuple[str, str], list[str]] = {("process", "process"): []}
    for name, kind in (pending := [("process", "process")]):
        for child in children(named["complexType", kind]):
            key = (child.attrib["name"], child.attrib["type"])
            pending += [] if key in parents else [key]
            parents.setdefault(key, []).append(name)

    activities = {one.get("name") for one in named["group", "activities"].iter(XS + "element")}
    rows: dict[bool, list[list[str]]] = {True: [], False: []}
    for name, kind in sorted(parents):
        definition = named["complexType", kind]
        holds = [code(child.attrib["name"] for child in children(definition, "activities", "linked"))]
        holds += ["activities"] if definition.find(f".//{XS}group[@ref='activities']") is not None else []
        holds += ["an expression"] if definition.get("mixed") else []
        has_namesake = sum(other == name for other, _ in parents) > 1
        where = f" in {code(dict.fromkeys(parents[name, kind]))}" if has_namesake else ""
        about = definition.findtext(f"{XS}annotation/{XS}documentation", "")
        rows[name in activities].append(
            [f"`{name}`{where}", about, attributes(definition), ", ".join(filter(None, holds))]
        )

    head = ["Element", "Purpose", "Attributes", "Children"]
    common = attributes(named["attributeGroup", "activity"])
    linked = code(one.attrib["name"] for one in named["group", "linked"].iter(XS + "element"))
    parts = ["## Activities", wrap(f"Every activity also takes the attributes {common}, and the children {linked}.")]
    parts += [table(head, rows[True]), "## Other elements", table(head, rows[False]), "## Groups of attributes"]
    for group in shared:
        parts += [f"### {group.capitalize()} attributes", wrap(attributes(named["attributeGroup", group]))]
    introduction = """
        These are the elements of [the compact language](language.md), with the attributes and children that each
        allows. Required attributes are bold, fixed choices follow in brackets, and a link stands for a group of
        attributes. Any element may also hold `documentation`."""
    return page("Elements", "`baton schema`", introduction, parts)


# Metrics


def scrape(api: Client) -> dict[str, list[str]]:
    """A row of the table for each metric that has a sample."""
    rows = {}
    family = re.compile(r"^# HELP (\S+) (.*)\n# TYPE \S+ (.*)\n((?:[^#].*\n)+)", re.MULTILINE)
    for name, text, kind, samples in family.findall(api.request("GET", "/metrics").text):
        labels = dict.fromkeys(label for label in re.findall(r'[{,](\w+)="', samples) if label != "le")
        rows[name] = [f"`{name}`", kind, code(labels), text]
    return rows


def metrics() -> str:
    """A metric shows only once it has a sample, so the server gets some work and then loses its database."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(fsync="off") as postgres,
        Partner() as partner,
        closing(Node(Path(folder), ["--database-url", postgres.create_database().url])) as node,
    ):
        api, url = node.start().api, partner.on("/", Reply({}))
        api.deploy(process("p", f'<receive queue="q" createInstance="yes"/><invoke url="{url}"/>'))
        api.send("q", "work")
        eventually(lambda: api.instances(status="completed"))
        with_database = scrape(api)
        postgres.stop()
        own = eventually(
            lambda: (api.request("POST", "queues/q/messages"), scrape(api))[1],
            lambda rows: {"baton_task_failing_seconds", "baton_turn_rollbacks_total"} <= rows.keys(),
        )

    head = ["Metric", "Type", "Labels", "Meaning"]
    parts = ["## Of each node", "Each node reports its own share of these, so add them up across nodes."]
    parts += [table(head, [own[name] for name in sorted(own)]), "## Of the database"]
    parts.append("These are the same on every node, so take their `max`. They are missing while the database is away.")
    parts.append(table(head, [with_database[name] for name in sorted(with_database.keys() - own.keys())]))
    introduction = """
        A server gives these metrics to Prometheus at `GET /metrics`. [Monitoring](../operating/monitoring.md) explains
        their labels, and which of them are worth an alert."""
    return page("Metrics", "a server's `/metrics`", introduction, parts)


PAGES: dict[str, Callable[[], str]] = {f"{one.__name__}.md": one for one in (commands, routes, elements, metrics)}

if __name__ == "__main__":
    for file, generate in PAGES.items():
        (FOLDER / file).write_text(generate())
