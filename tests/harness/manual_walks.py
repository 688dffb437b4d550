"""What each page of the manual takes for granted, and what its prose says that the blocks do. See manual.py."""

import json
import shutil
from collections.abc import Callable
from xml.sax.saxutils import escape

from .manual import SECRET, Page
from .partner import Reply
from .postgres import Postgres
from .system import ROOT
from .tls import Authority
from .waiting import eventually

FIXTURES = ROOT / "tests/fixtures/manual"
XML = {"content-type": "application/xml"}
WALKS: dict[str, Callable[[Page], None]] = {}


def walk(function: Callable[[Page], None]) -> Callable[[Page], None]:
    """`ws_bpel` is the walk through ws-bpel.md."""
    WALKS[function.__name__.replace("_", "-") + ".md"] = function
    return function


def bodies(page: Page, queue: str, count: int = 1) -> list[object]:
    return [message["body"] for message in page.api.take(queue, count)]


@walk
def api(page: Page) -> None:
    page.run("instances?key=7")
    assert len(json.loads(page.printed)["items"]) == 1
    assert len(page.api.post("queues/q/batch", json.loads(page.take('"messages"')))["messageIds"]) == 2


@walk
def bridge(page: Page) -> None:
    peer = page.new_node("--database-url", page.new_database().url, "--allow-anonymous").start()
    page.shell.env["ERP_PASSCODE"] = peer.api.post("tokens", {"name": "baton", "role": "admin"})["token"]
    page.replace = {f"mq{number}.example.com:61613": "{}:{}".format(*peer.stomp) for number in (1, 2)}
    page.run("[bridges.erp]")
    peer.api.send("ERP.ORDERS", "order")
    page.api.publish("shipped.today", "parcel", **{"property.region": "eu"})
    assert bodies(page, "orders") == ["order"]
    assert peer.api.take("ERP.SHIPMENTS")[0]["body"] == "parcel"


@walk
def configuration(page: Page) -> None:
    page.partner.on("/v2/invoices/7", Reply({}))
    page.start("<invoke", order={"id": 7}, invoice={"total": 42})
    [call] = page.partner.requests()
    assert (call.method, call.query, call.headers["authorization"]) == ("PUT", "notify=yes", f"Bearer {SECRET}")


@walk
def files(page: Page) -> None:
    page.write("orders/in/a.csv", "id,amount\n1,5\n")
    page.serve("--files", "exchange", "--files", "orders=orders")
    page.run("<write")
    seen = page.folder / "orders/seen.jsonl"
    assert json.loads(eventually(seen.read_text, tolerate=FileNotFoundError)) == {"id": "1", "file": "a.csv"}


@walk
def insight(page: Page) -> None:
    page.replace["--duration 10m"] = "--duration 1s"
    page.run("curl -N", meanwhile=lambda: page.api.call("baton-demo-quote", "quote", {"customer": "ann", "items": []}))


@walk
def language(page: Page) -> None:
    api = page.api
    shutil.copytree(FIXTURES / "language", page.folder, dirs_exist_ok=True)
    page.run('<process name="order"')
    api.call("order", "place", {"orderId": 7})
    api.call("order", "pay", {"orderId": 7, "amount": 42})
    assert bodies(page, "shipping") == [{"id": 7, "paid": 42}]

    order = '<order xmlns="urn:orders"><item sku="A1"><price>9</price></item></order>'
    assert page.start("xpath(", order=order, wanted="A1")["price"] == 9
    assert "<invoice>EUR</invoice>" in bodies(page, "invoices")[0]

    page.deploy(page.take("<validate"), "checked")
    assert api.try_call("checked", "place", {}).status_code == 422
    api.wait_for_status(api.call("checked", "place", {"invoice": "<invoice>EUR</invoice>"})["instanceId"])

    page.deploy(page.take("<aggregate"), "sum")
    for price in (5, 7):
        api.send("items", {"orderId": 7, "of": 2, "price": price})
    [summed] = eventually(lambda: api.instances(process="sum", status="completed"))
    assert api.instance(summed["id"])["variables"]["total"] == 12

    page.run("<resequence")
    for number in (1, 2):
        api.send("updates", {"account": "a", "number": number})
    assert [update["number"] for update in bodies(page, "updates.ordered", 2)] == [1, 2]

    page.partner.on("/quotes/A1", Reply({"price": 9}))
    assert page.start("<forEach", order={"items": [{"sku": "A1"}]})["prices"] == [9]

    page.partner.on("/score", Reply(71))
    page.start("<flow")
    assert len(api.browse("review")) == 1


@walk
def messaging(page: Page) -> None:
    api = page.api
    api.post("queues/orders/batch", json.loads(page.take('"messages"')))
    page.run("subscriptions/audit")
    api.publish("orders.eu", "large", **{"property.total": 101})
    assert bodies(page, "audit") == ["large"]

    counts = api.queue("orders")["counts"]
    whole, parts = page.take("in = ").split("=")
    assert counts[whole.strip()] == sum(counts[part.strip()] for part in parts.split("+")) == 2

    page.deploy(page.take("<invoke"))
    started = api.call("example", "start", {"order": {"customer": "ann"}})
    api.send(api.take("credit.check")[0]["replyTo"], "AAA")
    assert api.wait_for_status(started["instanceId"])["variables"]["rating"] == "AAA"


@walk
def monitoring(page: Page) -> None:
    node = page.serve("--log-format", "json")
    page.deploy(f'<invoke name="charge" url="{page.partner.url}/missing"/>', "order")
    page.api.call("order", "start", {})
    page.shows('"timestamp"', json.loads(node.wait_for_log(r"^(.*has an incident.*)\n")[1]))

    page.partner.on("/v1/traces", Reply({}))
    page.run("--otlp-endpoint")
    page.api.call("order", "start", {}, headers={"traceparent": f"00-{'1' * 32}-{'2' * 16}-01"})
    page.partner.wait_for("/v1/traces")


@walk
def operations(page: Page) -> None:
    policy = json.loads(page.take("endedInstances"))
    for process in policy["processes"]:
        page.deploy("<empty/>", process)
    page.api.put("retention", policy)
    stored = page.api.get("retention")
    assert set(stored["processes"]) == set(policy["processes"])

    copy = page.new_database(empty=True)
    page.shell.env.update(DATABASE_URL=page.database.url, NEW_DATABASE_URL=copy.url)
    page.run("pg_restore")
    assert page.serve("--database-url", copy.url).api.get("retention") == stored


@walk
def patterns(page: Page) -> None:
    page.serve("--deploy", "process-defs/trading-hub")
    command = page.take("operations/buy")
    # On a busy machine a bid may miss the two seconds.
    page.shows("winner", eventually(lambda: json.loads(page.shell.run(command)), lambda deal: deal["bids"] == 2))


@walk
def repair(page: Page) -> None:
    api = page.api
    url = page.partner.on("/ship", lambda call: Reply({}, 200 if call.json()["zip"] == "10115" else 400))
    source = (FIXTURES / "repair.xml").read_text().replace("PARTNER", url)

    def stuck(key: int) -> str:
        started = api.call("order", "place", {"orderId": key, "zip": "1O115"})
        return api.wait_for_status(started["instanceId"], "incident")["id"]

    api.deploy(source)
    page.shell.env["id"] = repaired = stuck(1)
    stuck(2)
    page.run("/retry")
    eventually(lambda: api.instance(repaired)["waitingFor"], lambda waits: len(waits) == 2)

    api.deploy(source.replace("1h", "2h"))
    api.deploy(source.replace('name="pay"', 'name="settle"').replace("<wait ", '<wait name="coolOff" '))
    page.run('"mapping"')
    assert api.instance(repaired)["version"] == 3

    page.run("/jobs")
    jobs = eventually(lambda: api.items("jobs"), lambda jobs: {job["status"] for job in jobs} == {"completed"})
    assert [job["total"] > 0 for job in jobs] == [True, True]


@walk
def running(page: Page) -> None:
    page.replace["postgres://baton@db/baton"] = page.database.url
    page.run("--data-dir")
    assert (page.folder / "orders/postgres").is_dir()


@walk
def schedules(page: Page) -> None:
    page.deploy(page.take("<receive"), "nightly-report")
    # Nobody waits until 2030: the tick's time comes from the preview, and the rest from one that is brought forward.
    times = {name: page.api.get("schedules/nightly-report")[name] for name in ("cron", "timezone")}
    first = page.api.get("schedules/preview", **times, after="2030-01-31T00:00:00Z")
    page.api.patch("schedules/nightly-report", {"cron": "@every 200ms"})
    ticked = eventually(lambda: page.api.instances(status="completed"))[0]
    page.api.post("schedules/nightly-report/pause")
    tick = page.api.instance(ticked["id"])["variables"]["tick"]
    assert "scheduledAt" in tick
    page.shows("scheduledAt", tick | {"scheduledAt": first["items"][0]})


@walk
def selectors(page: Page) -> None:
    for region, total in [("us", 1000), ("eu", 999), ("uk", 1000)]:
        page.api.send("q", {"total": total}, **{"property.region": region})
    picked = page.api.receive("q", selector=page.take("region IN"), max=3)
    assert [message["properties"]["region"] for message in picked] == ["uk"]
    page.shows("at position", page.api.request("POST", "queues/q/receive", selector="region != 'eu'").json()["detail"])


@walk
def settings(page: Page) -> None:
    page.start("<if>", order={"total": 5001})
    assert bodies(page, "approval") == [{"total": 5001}]


@walk
def stomp(page: Page) -> None:
    worker = page.shell.start(f"python '{page.write('worker.py', page.take('import stomp'))}'")
    eventually(lambda: worker.output, lambda output: '{"orderId": 7}' in output)
    eventually(lambda: page.api.queue("orders")["counts"]["consumed"] == 1)
    assert worker.finish("\n") == 0, worker.output


@walk
def tls(page: Page) -> None:
    authority = Authority(page.folder / "authority")
    server, user = authority.issue("127.0.0.1"), authority.issue("baton")
    shutil.copy(server.certificate, page.folder / "fullchain.pem")
    shutil.copy(server.key, page.folder / "key.pem")
    page.run("--tls-cert")
    assert page.node.url.startswith("https://")

    with Postgres(fsync="off") as postgres:
        name = postgres.create_database().name
        postgres.demand_certificates(server.certificate, server.key, authority.roots)
        page.shell.env.update(PGSSLCERT=str(user.certificate), PGSSLKEY=str(user.key))
        page.replace["db.example/baton"] = f"127.0.0.1:{postgres.port}/{name}"
        page.replace["/etc/baton/db-ca.pem"] = str(authority.roots)
        page.run("sslmode")
        page.node.stop()


@walk
def ws_bpel(page: Page) -> None:
    orders = shutil.copytree(FIXTURES / "orders", page.folder / "orders")
    message = page.take("<message>")
    started = page.api.call("Orders", "place", message, headers=XML)
    assert "Acme" in page.api.wait_for_status(started["instanceId"])["variables"]["order"]

    files = {file.name: file.read_text() for file in orders.iterdir()}
    assert not page.api.deploy_files(files | {"baton.xml": page.take("<deployment")})["warnings"]
    page.partner.on("/payments", Reply(status=202))
    page.api.send("orders", message.replace(">2<", ">200<"), headers=XML, correlationId="A-17")
    page.partner.wait_for("/payments")
    assert page.api.take("stock.requests")[0]["correlationId"] == "A-17"


@walk
def xml(page: Page) -> None:
    source = (FIXTURES / "due.bpel").read_text().replace("EXPRESSION", escape(page.take("satisfies")))
    page.api.deploy_files({"due.bpel": source, "orders.wsdl": (FIXTURES / "orders/orders.wsdl").read_text()})
    for price, keeps_its_date in [(1000, True), (1001, False)]:
        order = f'<order><item price="{price}"/><due>2001-02-03T04:05:06Z</due></order>'
        assert ("2001-02-03" in page.api.call("Due", "due", order, headers=XML)) == keeps_its_date
