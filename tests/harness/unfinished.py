"""A database full of unfinished work: how to make one, and how to finish it and check the results.

`python -m harness.unfinished FILE` dumps one, as a fixture that every later build has to open. So `finish` may expect
only what the oldest fixture has, and a release's fixture is never written again.
"""

import re
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from .client import Client
from .node import Node
from .postgres import Database, Postgres, programs
from .scenario import process, take_bodies, wait_for_counts
from .waiting import eventually

AGES = "P200Y"
NOTE = "é🚚" * 1000


def _order(edition: int) -> str:
    return process(
        "order",
        f"""<receive operation="place" variable="order" createInstance="yes">
          <correlation set="order" key=".body.id" initiate="yes"/></receive>
        <pick>
          <onMessage operation="pay" variable="payment" hold="{AGES}"><correlation set="order" key=".body.id"/>
            <send queue="shipped"><body>[{edition}, $order, $payment.amount]</body></send></onMessage>
          <onAlarm name="deadline" for="{AGES}"><send queue="expired"><body>$order.id</body></send></onAlarm>
        </pick>""",
    )


def _step(name: str, undo: str) -> str:
    return f'<scope name="{name}"><compensationHandler>{undo}</compensationHandler><empty/></scope>'


PROCESSES = {
    "order": _order(1),
    "trip": f"""<receive operation="book" createInstance="yes"/>
        {_step("flight", '<send queue="undone"><body>["flight", $refund]</body></send>')}
        {_step("hotel", f'<invoke queue="refunds" variable="refund" timeout="{AGES}"><body>"hotel"</body></invoke>')}
        <throw faultName="declined"/>
        <faultHandlers><catch faultName="declined"><compensate/></catch></faultHandlers>""",
    "price": """<receive operation="parse" variable="text" createInstance="yes"/>
        <send queue="prices"><body>$text | tonumber</body></send>""",
    "batch": """<aggregate queue="parts" variable="part" into="parts" count="4" createInstance="yes">
          <correlation set="batch" key=".correlationId" initiate="join"/></aggregate>
        <send queue="batches"><body>$parts</body></send>""",
    "sorter": f"""<resequence queue="unsorted" variable="item" createInstance="yes" position=".body" start="1"
                    gap="{AGES}" rejects="late">
          <correlation set="line" key=".correlationId" initiate="join"/><send queue="sorted"><body>$item</body></send>
        </resequence>""",
    "nightly": """<receive schedule="@daily" missed="skip" variable="tick" createInstance="yes"/>
        <send queue="ticks"><body>$tick.manual</body></send>""",
}
WSDL = """<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:claim" xmlns:c="urn:claim"
    xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:p="http://docs.oasis-open.org/wsbpel/2.0/plnktype"
    xmlns:v="http://docs.oasis-open.org/wsbpel/2.0/varprop">
  <types><x:schema targetNamespace="urn:claim">
    <x:element name="file" type="x:string"/><x:element name="close" type="x:string"/></x:schema></types>
  <message name="File"><part name="id" element="c:file"/></message>
  <message name="Close"><part name="id" element="c:close"/></message>
  <portType name="Claims">
    <operation name="file"><input message="c:File"/></operation>
    <operation name="close"><input message="c:Close"/><output message="c:File"/></operation>
  </portType>
  <p:partnerLinkType name="Link"><p:role name="desk" portType="c:Claims"/></p:partnerLinkType>
  <v:property name="id" type="x:string"/>
  <v:propertyAlias propertyName="c:id" messageType="c:File" part="id"/>
  <v:propertyAlias propertyName="c:id" messageType="c:Close" part="id"/>
</definitions>"""
BPEL = """<process name="Claim" targetNamespace="urn:claim:process" xmlns:c="urn:claim"
    xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
  <import namespace="urn:claim" location="claim.wsdl" importType="http://schemas.xmlsoap.org/wsdl/"/>
  <partnerLinks><partnerLink name="client" partnerLinkType="c:Link" myRole="desk"/></partnerLinks>
  <variables><variable name="filed" messageType="c:File"/><variable name="closed" messageType="c:Close"/></variables>
  <correlationSets><correlationSet name="claim" properties="c:id"/></correlationSets>
  <sequence>
    <receive partnerLink="client" operation="file" variable="filed" createInstance="yes">
      <correlations><correlation set="claim" initiate="yes"/></correlations></receive>
    <receive partnerLink="client" operation="close" variable="closed">
      <correlations><correlation set="claim"/></correlations></receive>
    <reply partnerLink="client" operation="close" variable="filed"/>
  </sequence>
</process>"""


def _soap(api: Client, operation: str) -> str:
    body = f'<s:Body><{operation} xmlns="urn:claim">C-1</{operation}></s:Body>'
    envelope = f'<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/">{body}</s:Envelope>'
    return api.post("/soap/Claim/client", envelope, headers={"content-type": "text/xml"})


def _part(number: int) -> str:
    return str(number) * 400


def begin(api: Client) -> None:
    files = {f"{name}.xml": text if name == "order" else process(name, text) for name, text in PROCESSES.items()}
    api.deploy_files({**files, "claim.bpel": BPEL, "claim.wsdl": WSDL})
    api.post("schedules/nightly/pause")
    api.put("retention", {"endedInstances": "forever"})
    for order in ({"id": "waiting", "note": NOTE}, {"id": "unpaid"}, {"id": "suspended"}, {"id": "done"}):
        api.call("order", "place", order)
    api.act(api.instances(key="suspended")[0]["id"], "suspend")
    for key in ("suspended", "done", "early"):
        api.call("order", "pay", {"id": key, "amount": 7})
    api.deploy(_order(2))
    api.call("trip", "book")
    api.call("price", "parse", "twelve")
    _soap(api, "file")
    for number in (1, 2, 3):
        api.send("parts", _part(number), correlationId="b")
    for position in (1, 3):
        api.send("unsorted", position, correlationId="l")
    api.put("subscriptions/audit", {"topic": "news.>", "selector": "kind = 'wanted'"})
    api.put("queues/strict", {"maxDeliveries": 1})
    api.send("strict", b"\x00\xff")
    api.nack("strict", *api.receive("strict", wait="5s"))
    api.send("plain", "delayed", delay=AGES)
    api.send("plain", "ready", priority=7, **{"property.region": "north"})
    eventually(lambda: [api.browse(queue) for queue in ("parts", "unsorted")] == [[], []] and api.browse("refunds"))


def finish(api: Client) -> None:
    _finish_orders(api)

    [request] = api.take("refunds")
    api.send(request["replyTo"], "refunded", correlationId=request["correlationId"])
    assert take_bodies(api, "undone") == [["flight", "refunded"]]

    [stuck] = api.instances(status="incident")
    api.patch(f"instances/{stuck['id']}/variables", {"text": "12"})
    api.act(stuck["id"], "retry")
    assert take_bodies(api, "prices") == [12]

    api.send("parts", _part(4), correlationId="b")
    assert take_bodies(api, "batches") == [[_part(number) for number in (1, 2, 3, 4)]]
    api.send("unsorted", 2, correlationId="l")
    assert take_bodies(api, "sorted", 3) == [1, 2, 3]
    assert re.search(r"<(\w+:)?file[^>]*>C-1<", _soap(api, "close"))
    api.post("schedules/nightly/run")
    assert take_bodies(api, "ticks") == [True]

    _finish_queues(api)
    for name in ("trip", "price", "batch", "Claim"):
        wait_for_counts(api, name, completed=1)


def _finish_orders(api: Client) -> None:
    [done], [unpaid], [suspended] = (api.instances(key=key) for key in ("done", "unpaid", "suspended"))
    assert api.instance(done["id"])["variables"]["payment"] == {"id": "done", "amount": 7}
    assert "pay" in str(api.history(done["id"]))
    api.call("order", "pay", {"id": "waiting", "amount": 9})
    api.act(suspended["id"], "resume")
    api.call("order", "place", {"id": "early"})
    api.act(unpaid["id"], "fire-timer")
    assert take_bodies(api, "shipped", 4) == [
        [1, {"id": "done"}, 7],
        [1, {"id": "waiting", "note": NOTE}, 9],
        [1, {"id": "suspended"}, 7],
        [2, {"id": "early"}, 7],
    ]
    assert take_bodies(api, "expired") == ["unpaid"]
    wait_for_counts(api, "order", completed=5)


def _finish_queues(api: Client) -> None:
    for kind in ("other", "wanted"):
        api.publish("news.today", kind, **{"property.kind": kind})
    assert take_bodies(api, "audit") == ["wanted"]
    assert [letter["bodyBase64"] for letter in api.take("DLQ.strict")] == ["AP8="]
    [ready] = api.take("plain")
    assert (ready["body"], ready["priority"], ready["properties"]) == ("ready", 7, {"region": "north"})
    assert [(one["body"], one["state"]) for one in api.browse("plain")] == [("delayed", "delayed")]


def run_tool(program: str, *flags: str | Path) -> str:
    # The folder on PATH may have links to the server's programs alone.
    done = subprocess.run(
        [(programs() / "postgres").resolve().with_name(program), *flags], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def dump(database: Database) -> str:
    """As statements that any later PostgreSQL takes, with no client's commands among them."""
    script = run_tool("pg_dump", "--schema=baton", "--no-owner", "--inserts", database.url)
    return re.sub(r"(?m)^(--.*|\\.*|SET .*)?\n", "", script)


def main(target: str) -> None:
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        database = postgres.create_database()
        with closing(Node(Path(folder), ["--database-url", database.url])) as node:
            begin(node.start().api)
            node.stop()
        Path(target).write_text(dump(database))


if __name__ == "__main__":
    main(*sys.argv[1:])
