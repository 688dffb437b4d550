"""What each page of the manual takes for granted, and what its prose says that the blocks do. See manual.py."""

import json
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from xml.sax.saxutils import escape

from .dovecot import PASSWORD, dovecot_server, plain_mail
from .file_servers import openssh, pyftpdlib
from .jms import CLASS_PATH, FRUGAL, skip_without_client, url_of
from .manual import SECRET, Page
from .manual_text import blocks
from .mllp import Receiver, Sender, address_of, field, message, tcp_server
from .node import JMS_PORTS
from .partner import Reply
from .postgres import Postgres
from .slapd import slapd_server
from .smtp import SmtpServer
from .sql import SqlDatabase
from .sql import run as run_statement
from .system import ROOT, reserve_port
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
def amqp(page: Page) -> None:
    with ExitStack() as cleanup:
        page.replace["127.0.0.1:5672"] = f"127.0.0.1:{reserve_port(cleanup)}"
        page.finish()


@walk
def api(page: Page) -> None:
    page.run("instances?key=7")
    assert len(json.loads(page.printed)["items"]) == 1
    assert len(page.api.post("queues/q/batch", json.loads(page.take('"messages"')))["messageIds"]) == 2


@walk
def apply_a_pattern(page: Page) -> None:
    page.serve("--deploy", "process-defs/trading-hub")
    command = page.take("operations/buy")
    # On a busy machine a bid may miss the two seconds.
    page.shows("winner", eventually(lambda: json.loads(page.shell.run(command)), lambda deal: deal["bids"] == 2))


@walk
def backup(page: Page) -> None:
    page.api.send("orders", "kept")
    copy = page.new_database(empty=True)
    page.shell.env.update(DATABASE_URL=page.database.url, NEW_DATABASE_URL=copy.url)
    page.run("pg_restore")
    page.serve("--database-url", copy.url)
    assert bodies(page, "orders") == ["kept"]


@walk
def bridge_to_another_broker(page: Page) -> None:
    peer = page.new_node("--database-url", page.new_database().url, "--allow-anonymous").start()
    page.shell.env["ERP_PASSCODE"] = peer.api.post("tokens", {"name": "baton", "role": "admin"})["token"]
    page.replace = {f"mq{number}.example.com:61613": "{}:{}".format(*peer.stomp) for number in (1, 2)}
    page.run("[bridges.erp]")
    peer.api.send("ERP.ORDERS", "order")
    page.api.publish("shipped.today", "parcel", **{"property.region": "eu"})
    assert bodies(page, "orders") == ["order"]
    assert peer.api.take("ERP.SHIPMENTS")[0]["body"] == "parcel"


@walk
def change_a_setting(page: Page) -> None:
    page.start("<if>", order={"total": 6000})
    page.run("approvalLimit")
    page.api.call("example", "start", {"order": {"total": 5001}})
    assert bodies(page, "approval") == [{"total": 5001}]


@walk
def call_an_http_api(page: Page) -> None:
    partner, order = page.partner, {"id": 7, "total": 42, "customer": "ann"}
    partner.on("/token", Reply({"access_token": "the manual's token", "token_type": "Bearer"}))
    partner.on("/v1/charges", Reply({}, 201, {"location": "/v1/charges/1"}))
    partner.on("/v1/refunds", Reply({"data": [1]}, headers={"link": "<?page=2>; rel=next"}), Reply({"data": [2]}))
    partner.on("/v1/payouts", Reply({"data": [{"id": "a"}], "has_more": True}), Reply({"data": [{"id": "b"}]}))
    partner.on("/v1/files", Reply({}))
    assert page.start("/charges", order=order)["address"] == "/v1/charges/1"
    assert page.start("/customers", order=order)["customer"] == {"isNew": True}
    assert page.start("/refunds")["refunds"] == [1, 2]
    assert len(page.start("/payouts")["payouts"]) == 2
    assert partner.requests()[-1].query == "limit=100&starting_after=a"
    page.start("/files", order=order, lines="a,b")
    assert b'filename="order-7.csv"' in partner.requests()[-1].body


@walk
def serve_and_call_soap(page: Page) -> None:
    page.run("zeep")
    page.shows("7", page.printed.strip())
    assert page.start("<invoke", line={"sku": "A1", "count": 12})["toOrder"] == 2


@walk
def configuration(page: Page) -> None:
    page.partner.on("/v2/invoices/7", Reply({}))
    page.start("<invoke", order={"id": 7}, invoice={"total": 42})
    [call] = page.partner.requests()
    assert (call.method, call.query, call.headers["authorization"]) == ("PUT", "notify=yes", f"Bearer {SECRET}")


@walk
def expressions(page: Page) -> None:
    shutil.copytree(FIXTURES / "language", page.folder, dirs_exist_ok=True)
    order = '<order xmlns="urn:orders"><item sku="A1"><price>9</price></item></order>'
    assert page.start("xpath(", order=order, wanted="A1")["price"] == 9
    assert "<invoice>EUR</invoice>" in bodies(page, "invoices")[0]


@walk
def find_a_stuck_instance(page: Page) -> None:
    page.replace["--duration 10m"] = "--duration 1s"


@walk
def language(page: Page) -> None:
    api = page.api
    shutil.copytree(FIXTURES / "language", page.folder, dirs_exist_ok=True)
    page.run('<process name="order"')
    api.call("order", "place", {"orderId": 7})
    api.call("order", "pay", {"orderId": 7, "amount": 42})
    assert bodies(page, "shipping") == [{"id": 7, "paid": 42}]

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
    for body in ("taken", "waiting", "waiting"):
        page.api.send("orders", body)
    bodies(page, "orders")
    counts = page.api.queue("orders")["counts"]
    whole, parts = page.take("in = ").split("=")
    assert counts[whole.strip()] == sum(counts[part.strip()] for part in parts.split("+")) == 3


@walk
def migrate_instances(page: Page) -> None:
    api = page.api
    source = (FIXTURES / "repair.xml").read_text().replace("PARTNER", page.partner.on("/ship", Reply({})))
    api.deploy(source)
    moved, left = (api.call("order", "place", {"orderId": key})["instanceId"] for key in (1, 2))
    for waiting in (moved, left):
        eventually(partial(api.instance, waiting), lambda instance: len(instance["waitingFor"]) == 2)
    page.shell.env["id"] = moved

    api.deploy(source.replace("1h", "2h"))
    api.deploy(source.replace('name="pay"', 'name="settle"').replace("<wait ", '<wait name="coolOff" '))
    page.run("dryRun")
    assert "pay" in json.loads(page.printed)["plan"]["obstacles"][0]
    page.run('"mapping"')
    assert api.instance(moved)["version"] == 3

    page.run("/jobs")
    [job] = eventually(lambda: api.items("jobs"), lambda jobs: jobs[0]["status"] == "completed")
    assert [failure["instanceId"] for failure in job["failures"]] == [left]
    page.run("/retire")
    assert api.try_call("order", "place", {"orderId": 3}).status_code == 409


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
def move_a_spring_application(page: Page) -> None:
    """A second Baton plays ActiveMQ."""
    skip_without_client()
    old = page.new_node("--database-url", page.new_database().url, *JMS_PORTS).start()
    page.shell.env.update(CLASSPATH=CLASS_PATH, JDK_JAVA_OPTIONS=" ".join(FRUGAL))
    with ExitStack() as cleanup:
        page.replace = {
            "tcp://mq.example.com:61616": url_of(old),
            "127.0.0.1:61616": f"127.0.0.1:{reserve_port(cleanup)}",
        }
        application = page.shell.start(page.take("java Billing.java").strip().removesuffix("&"))
        page.run("Invoice for order 7")
        application.close()
        old.api.send("orders", "order 8")
        page.run("failover:")
        invoices = [message["body"] for message in old.api.take("invoices", 2, timeout=90)]
        assert invoices == ["Invoice for order 7", "Invoice for order 8"]
    erp = page.new_database(empty=True)
    erp.query(page.take("create table"))
    insert = page.take("insert into").replace("?", "%s")
    with erp.connect() as connection:
        assert [connection.execute(insert, ["ID:7"]).rowcount for _ in range(2)] == [1, 0]


@walk
def exchange_business_files(page: Page) -> None:
    page.run("printf")
    ledger, expected = page.folder / "exchange/ledger.csv", page.take('R-1,"1,481.40"')
    eventually(lambda: ledger.read_text().strip() == expected.strip(), tolerate=FileNotFoundError)
    [dead] = page.api.take("DLQ.files.invoices")
    assert dead["properties"]["deadLetterReason"] == page.take("line 3 of").strip()


@walk
def exchange_files_over_sftp(page: Page) -> None:
    with openssh() as server, pyftpdlib() as other:
        there = server.folder()
        page.replace |= {
            "files.example.com/exchange": f"127.0.0.1:{there.port}{there.there}",
            "ftps://ftp.example.com": f"ftp://127.0.0.1:{other.port}",
            "SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s": server.host_keys["ed25519"],
            'user = "acme"\n': f'user = "{server.user}"\n',
            "/etc/baton/acme.key": str(server.home / "acme"),
        }
        there.drop("in/a.csv", "id\n7\n")
        there.drop("scans/a.pdf", "%PDF")
        page.run("copyFile")
        assert json.loads(eventually((there.path / "out/7.json").read_text, tolerate=FileNotFoundError))["accepted"]
        assert eventually((page.folder / "archive/a.pdf").read_text, tolerate=FileNotFoundError) == "%PDF"
        page.finish()


@walk
def read_and_write_files(page: Page) -> None:
    page.run("a.csv")
    seen = page.folder / "exchange/seen.jsonl"
    page.shows('"a.csv"', json.loads(eventually(seen.read_text, tolerate=FileNotFoundError)))
    eventually((page.folder / "exchange/in/done/a.csv").exists)


@walk
def repair_an_instance(page: Page) -> None:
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

    page.run("/jobs")
    [job] = eventually(lambda: api.items("jobs"), lambda jobs: jobs[0]["status"] == "completed")
    assert (job["total"], job["failed"]) == (1, 1)


@walk
def retention(page: Page) -> None:
    policy = json.loads(page.take("endedInstances"))
    for process in policy["processes"]:
        page.deploy("<empty/>", process)
    page.api.put("retention", policy)
    assert set(page.api.get("retention")["processes"]) == set(policy["processes"])


@walk
def run_on_a_schedule(page: Page) -> None:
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
    page.run("schedules resume")
    schedule = page.api.get("schedules/nightly-report")
    assert (schedule["cron"], schedule["paused"], schedule["overridden"]) == ("0 4 * * *", False, True)


@walk
def move_from_openesb(page: Page) -> None:
    page.write("greeter/src/greeter.wsdl", page.take("<definitions"))
    page.write("greeter/src/greeter.bpel", page.take("<process"))


@walk
def move_from_ode(page: Page) -> None:
    page.write("lists/lists.wsdl", page.take("<definitions"))
    page.write("lists/split.bpel", page.take("<process"))


@walk
def move_from_bpel4ws(page: Page) -> None:
    page.write("doors/doors.wsdl", page.take("<definitions"))
    page.write("doors/door.bpel", page.take("<process"))


@walk
def run_ws_bpel(page: Page) -> None:
    shutil.copytree(FIXTURES / "orders", page.folder / "orders")
    page.write("orders/baton.xml", page.take("<deployment"))
    assert "warning" not in page.shell.run("baton deploy orders/")
    page.partner.on("/payments", Reply(status=202))
    [example] = blocks(ROOT / "docs/reference/ws-bpel.md")
    page.api.send("orders", example.text.replace(">2<", ">200<"), headers=XML, correlationId="A-17")
    page.partner.wait_for("/payments")
    assert page.api.take("stock.requests")[0]["correlationId"] == "A-17"


@walk
def running(page: Page) -> None:
    page.replace["postgres://baton@db/baton"] = page.database.url
    page.run("--data-dir")
    assert (page.folder / "orders/postgres").is_dir()


@walk
def selectors(page: Page) -> None:
    for region, total in [("us", 1000), ("eu", 999), ("uk", 1000)]:
        page.api.send("q", {"total": total}, **{"property.region": region})
    picked = page.api.receive("q", selector=page.take("region IN"), max=3)
    assert [message["properties"]["region"] for message in picked] == ["uk"]
    page.shows("at position", page.api.request("POST", "queues/q/receive", selector="region != 'eu'").json()["detail"])


@walk
def statistics(page: Page) -> None:
    page.deploy("<empty/>")
    page.run("curl -N", meanwhile=lambda: page.api.call("example", "start", {}))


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
def tcp(page: Page) -> None:
    with tcp_server(lambda printer: printer.wfile.write(printer.rfile.read(9).replace(b"PRINT", b"DONE"))) as url:
        page.replace = {"127.0.0.1:7001": "127.0.0.1:0", "tcp://printer.example.com:9100": url}
        page.run("[listeners.scales]")
        with Sender(address_of(page.node, "scales")) as scales:
            scales.socket.sendall(b"12.5 kg\n")
            assert scales.until(b"\n") == b"OK"
        assert bodies(page, "weights") == ["12.5 kg"]
        assert page.start("<tcp", label=7)["status"] == "DONE 7"


@walk
def exchange_hl7_messages(page: Page) -> None:
    with Receiver() as ward:
        page.replace = {"127.0.0.1:2575": "127.0.0.1:0", "mllp://ward.example.com:2575": ward.url}
        page.run("[listeners.lab]")
        page.replace["-p 2575"] = f"-p {address_of(page.node, 'lab')[1]}"
        page.start("<hl7", message=message(1, "PID|1", "NTE|1"), name={"family": "A|B", "given": "C"})
        assert [text.split("\r")[1:] for text in ward.received] == [["PID|1||||A\\F\\B^C", ""]]
    page.run("admissions")
    answers = [page.api.call("admissions", "admit", message(1, pid)) for pid in ("PID|1||7", "PID|1")]
    assert [field(answer, "MSA", 1) for answer in answers] == ["AA", "AE"]


@walk
def search_a_directory(page: Page) -> None:
    with slapd_server(page.folder / "slapd", crowd=0) as server:
        page.shell.env |= server.env | {"SSL_CERT_FILE": str(server.roots)}
        page.replace["ldaps://ldap.example.com"] = f"ldaps://127.0.0.1:{server.tls_port}"
        found = page.start("<ldap", expense={"department": "sales"})["approvers"]
        page.shows("uid=ann", sorted(found, key=lambda entry: entry["uid"], reverse=True))


@walk
def send_and_receive_email(page: Page) -> None:
    with SmtpServer(password=PASSWORD) as smtp, dovecot_server() as imap:
        account = imap.account("expenses")
        page.shell.env |= account.env | {"SSL_CERT_FILE": str(imap.roots)}
        page.replace["smtp://mail.example.com:587"] = smtp.url
        page.replace["imaps://mail.example.com"] = f"imaps://127.0.0.1:{imap.tls_port}"
        page.run("operations/ask")
        account.deliver(plain_mail("Yes, please", In_Reply_To=smtp.wait_for()[0].message["Message-ID"]))
        assert bodies(page, "decisions") == [{"id": 7, "by": "ann@example.com", "approved": True}]
        order = {"id": 7, "name": "<b>", "email": "bo@example.com", "invoice": "JVBERi0x"}
        page.start("<table>", order=order | {"lines": [{"quantity": 2, "item": "lamp"}]})
        assert smtp.deliveries[1].text == "Dear <b>, these are on their way:\n2 lamp"
        account.deliver(smtp.deliveries[1].raw, mailbox="Invoices")
        page.run("Booked")
        assert page.api.take("invoices")[0]["contentType"] == "application/pdf"


@walk
def use_queues_and_topics(page: Page) -> None:
    api = page.api
    page.run("redeliveryDelays")
    api.send("orders", "hopeless")
    api.post("queues/orders/nack", {"receipts": [api.receive("orders")[0]["receipt"]], "requeue": False})
    page.run("resubmit")
    assert bodies(page, "orders") == ["hopeless"]

    page.deploy(page.take("<invoke"))
    started = api.call("example", "start", {"order": {"customer": "ann"}})
    api.send(api.take("credit.check")[0]["replyTo"], "AAA")
    assert api.wait_for_status(started["instanceId"])["variables"]["rating"] == "AAA"


@walk
def ws_bpel(page: Page) -> None:
    page.api.deploy_files({file.name: file.read_text() for file in (FIXTURES / "orders").iterdir()})
    started = page.api.call("Orders", "place", page.take("<message>"), headers=XML)
    assert "Acme" in page.api.wait_for_status(started["instanceId"])["variables"]["order"]


@walk
def xml(page: Page) -> None:
    source = (FIXTURES / "due.bpel").read_text().replace("EXPRESSION", escape(page.take("satisfies")))
    page.api.deploy_files({"due.bpel": source, "orders.wsdl": (FIXTURES / "orders/orders.wsdl").read_text()})
    for price, keeps_its_date in [(1000, True), (1001, False)]:
        order = f'<order><item price="{price}"/><due>2001-02-03T04:05:06Z</due></order>'
        assert ("2001-02-03" in page.api.call("Due", "due", order, headers=XML)) == keeps_its_date


@walk
def use_a_database(page: Page) -> None:
    with Postgres(fsync="off") as server:
        erp = SqlDatabase(server)
        erp.query(page.take("create table item"))
        page.shell.env["ERP_PASSWORD"] = erp.account.password
        page.replace["postgresql://db.example.com/erp"] = f"postgresql://127.0.0.1:{server.port}/{erp.name}"
        page.replace['user = "baton"'] = f'user = "{erp.account.user}"'
        page.run("operations/add")
        assert page.api.call("items", "add", {"sku": "L-1"}) == {"name": "Lamp", "price": 19.9}
        page.start("into shipment", order={"lines": [{"sku": "L-1"}, {"sku": "L-2"}]})
        page.run('marker="announced"')
        assert bodies(page, "shipped", 2) == [{"id": 1, "sku": "L-1"}, {"id": 2, "sku": "L-2"}]


@walk
def sql(page: Page) -> None:
    with Postgres(fsync="off") as server:
        erp = SqlDatabase(server)
        account = erp.new_account("select, insert, update, delete")
        erp.query(page.take("create table baton_calls") + "create table log (n int)")
        page.serve("--config", erp.config(page.folder, account=account))
        assert run_statement(page.api, "insert into log values (1) returning n") == [{"n": 1}]
        assert erp.column("select result from baton_calls") == ['[{"n":1}]']
