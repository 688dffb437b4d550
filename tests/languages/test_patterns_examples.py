"""The patterns and solutions in the folders of process-defs/, run as they are."""

import threading
from xml.etree import ElementTree

import pytest

from harness import EXAMPLES, Reply, eventually
from harness.scenario import dead_letter, in_background, take_bodies, wait_for_counts, wait_until_taken

XML = {"content-type": "application/xml"}


@pytest.fixture
def config(tmp_path, partner):
    """The examples' own endpoints, moved to the partner."""
    path = tmp_path / "endpoints.toml"
    path.write_text((EXAMPLES / path.name).read_text().replace("http://127.0.0.1:9000", partner.url))
    return ("--config", path)


@pytest.fixture
def example(start_node, config):
    """A client of a node that has just these files or folders."""
    return lambda *paths: start_node(*config, *[flag for path in paths for flag in ("--deploy", EXAMPLES / path)]).api


def properties(**values):
    return {f"property.{name}": value for name, value in values.items()}


def serve(api, queue, work, count=1):
    """Plays a worker that answers requests at their return address."""
    for request in api.take(queue, count):
        api.send(request["replyTo"], work(request["body"]), correlationId=request["correlationId"])


def test_the_content_router_chooses_a_queue_and_keeps_the_fields(example):
    api = example("patterns/content-router.xml")
    orders = {"approval": (10000, "DE"), "europe": (50, "FR"), "export": (50, "JP")}
    for queue, (total, country) in orders.items():
        api.send("router.in", {"total": total, "country": country}, correlationId=queue)
        [routed] = api.take(f"router.{queue}")
        assert (routed["body"], routed["correlationId"]) == ({"total": total, "country": country}, queue)


def test_the_dynamic_router_follows_its_setting(example):
    api = example("patterns/dynamic-router.xml")
    for n, supplier in enumerate(["nobody", "assam", "ceylon"]):
        if n > 0:
            api.put("settings/suppliers", {"tea": supplier, "rice": "paddy"})
        api.send("dynamic.in", {"product": "tea", "n": n})
        assert take_bodies(api, f"dynamic.to.{supplier}") == [{"product": "tea", "n": n}]


def test_the_filter_passes_only_readings_out_of_range(example):
    api = example("patterns/filter.xml")
    for celsius in (5, 1, 8, 9):
        api.send("filter.in", {"celsius": celsius})
    assert take_bodies(api, "filter.out", 2) == [{"celsius": 1}, {"celsius": 9}]


def test_the_recipient_list_copies_to_each_lender_that_fits(example):
    api = example("patterns/recipient-list.xml")
    lenders = [("prime", 700, 500000), ("retail", 550, 50000), ("pawn", 0, 2000)]
    api.put("settings/lenders", [{"name": name, "score": score, "most": most} for name, score, most in lenders])
    good, hopeless = {"score": 720, "amount": 10000}, {"score": 300, "amount": 10000}
    api.send("recipients.in", good)
    api.send("recipients.in", hopeless)
    assert take_bodies(api, "recipients.none") == [hopeless]
    assert take_bodies(api, "recipients.prime") == take_bodies(api, "recipients.retail") == [good]
    assert api.receive("recipients.pawn", wait="0s") == []


def test_the_splitter_marks_each_item(example):
    api = example("patterns/splitter.xml")
    api.send("splitter.in", {"id": "o1", "customer": "Ada", "items": [{"sku": "a"}, {"sku": "b"}]})
    assert [(item["correlationId"], item["properties"], item["body"]) for item in api.take("splitter.out", 2)] == [
        ("o1", {"position": n, "size": 2}, {"sku": sku, "customer": "Ada"}) for n, sku in [(1, "a"), (2, "b")]
    ]


def test_an_aggregator_waits_for_the_count_of_each_order(example):
    api = example("patterns/aggregator/count.xml")
    for order, size, sku in [("o1", 3, "a"), ("o2", 2, "x"), ("o1", 3, "b"), ("o2", 2, "y"), ("o1", 3, "c")]:
        api.send("count.in", {"sku": sku}, correlationId=order, **properties(size=size))
    found = [(order["correlationId"], [item["sku"] for item in order["body"]]) for order in api.take("count.out", 2)]
    assert found == [("o2", ["x", "y"]), ("o1", ["a", "b", "c"])]


def test_an_aggregator_makes_a_load_whenever_its_condition_holds(example):
    api = example("patterns/aggregator/condition.xml")
    for number, kg in enumerate([60, 30, 20, 100]):
        api.send("condition.in", {"depot": "north", "id": number, "kg": kg})
    assert take_bodies(api, "condition.out", 2) == [
        {"depot": "north", "parcels": [0, 1, 2], "kg": 110, "ending": "condition"},
        {"depot": "north", "parcels": [3], "kg": 100, "ending": "condition"},
    ]


def test_an_aggregator_makes_a_digest_once_it_is_quiet(example):
    api = example("patterns/aggregator/timeout.xml")
    alerts = [{"body": {"host": "db1", "text": text}} for text in ("disk", "load")]
    api.post("queues/timeout.in/batch", {"messages": alerts})
    assert take_bodies(api, "timeout.out") == [{"host": "db1", "alerts": ["disk", "load"], "ending": "idle"}]


@pytest.mark.parametrize(
    ("budget", "patience", "price", "ending"), [(80, "1h", 75, "goodEnough"), (10, "2s", 70, "timeout")]
)
def test_an_aggregator_takes_the_first_good_offer_or_else_the_best(example, budget, patience, price, ending):
    api = example("patterns/aggregator/good-enough.xml")
    for offered in (90, 75, 70):
        api.send("good-enough.in", {"wish": 1, "price": offered})
    wait_until_taken(api, "good-enough.in")
    api.call("aggregate-good-enough", "seek", {"id": 1, "budget": budget, "patience": patience})
    assert take_bodies(api, "good-enough.out") == [{"offer": {"wish": 1, "price": price}, "ending": ending}]


def test_an_aggregator_sums_until_the_closing_message(example):
    api = example("patterns/aggregator/closing-message.xml")
    for cents in (250, 199):
        api.send("closing.in", {"till": 1, "cents": cents})
    for till in (1, 2):
        api.send("closing.in", {"till": till}, type="close")
    assert take_bodies(api, "closing.out", 2) == [
        {"till": 1, "sales": 2, "cents": 449, "ending": "closedBy"},
        {"till": 2, "sales": 0, "cents": 0, "ending": "closedBy"},
    ]


def test_the_resequencer_orders_each_account_and_rejects_a_duplicate(example):
    api = example("patterns/resequencer.xml")
    for account, number in [("a", 3), ("b", 1), ("a", 2), ("a", 1), ("a", 2)]:
        api.send("resequencer.in", {"account": account, "number": number})
    released = [(update["account"], update["number"]) for update in take_bodies(api, "resequencer.out", 4)]
    assert released == [("b", 1), ("a", 1), ("a", 2), ("a", 3)]
    [rejected] = api.take("resequencer.rejected")
    assert (rejected["body"], rejected["properties"]["rejectReason"]) == ({"account": "a", "number": 2}, "duplicate")


def test_scatter_gather_answers_with_the_quotes_that_came_in_time(example):
    api = example("patterns/scatter-gather.xml")
    inquiry = {"sku": "bolt", "suppliers": ["dear", "silent", "cheap"], "within": "1h"}
    quotes = in_background(api.call, "scatter-gather", "compare", inquiry)
    serve(api, "scatter.dear", lambda _: {"price": 9})
    serve(api, "scatter.cheap", lambda asked: {"price": len(asked["sku"])})
    [instance] = api.instances()
    eventually(lambda: [event["type"] for event in api.history(instance["id"])].count("answered") == 2)
    api.act(instance["id"], "fire-timer")
    assert quotes.result() == [{"supplier": "cheap", "price": 4}, {"supplier": "dear", "price": 9}]


def test_the_composed_processor_joins_the_answers_in_the_order_of_the_items(example):
    api = example("patterns/composed-processor.xml")
    peas, rice = {"sku": "peas", "frozen": True}, {"sku": "rice"}
    api.send("composed.in", {"id": 7, "items": [peas, rice]})
    serve(api, "composed.shelf", lambda item: {"available": item == rice})
    serve(api, "composed.freezer", lambda _: {"available": False})
    items = [peas | {"available": False}, rice | {"available": True}]
    assert take_bodies(api, "composed.out") == [{"id": 7, "items": items, "complete": False}]


def test_the_routing_slip_takes_a_document_through_its_steps(example):
    api = example("patterns/routing-slip.xml")
    api.send("slip.in", " draft ", **properties(slip="trim,shout"))
    serve(api, "slip.step.trim", str.strip)
    serve(api, "slip.step.shout", str.upper)
    assert take_bodies(api, "slip.out") == ["DRAFT"]


def test_a_reply_goes_to_the_return_address_of_its_request(example):
    api = example("patterns/request-reply.xml", "patterns/return-address.xml")
    assert api.call("request-reply", "convert", {"amount": 10, "currency": "USD"}) == {"euros": 7.5}
    sent = api.send("rates.requests", {"currency": "GBP"}, replyTo="/queue/mine")
    [reply] = api.take("mine")
    assert (reply["body"], reply["correlationId"]) == ({"rate": 1.25}, sent["messageId"])


@pytest.mark.parametrize(("terms", "ending"), [({}, "timeout"), ({"buyNow": 30}, "goodEnough")])
def test_the_highest_bid_wins_the_auction(example, terms, ending):
    api = example("patterns")
    instance = api.call("auction", "open", {"lot": "vase", "duration": "1h"} | terms)["instanceId"]
    bids = [{"lot": "vase", "bidder": name, "amount": amount} for name, amount in [("a", 20), ("b", 20), ("c", 30)]]
    assert api.try_call("auction", "bid", bids[0] | {"amount": "lots"}).status_code == 422
    answers = [api.call("auction", "bid", bid) for bid in bids]
    assert [(answer["leads"], answer["highest"]) for answer in answers] == [(True, 20), (False, 20), (True, 30)]
    if ending == "timeout":
        api.act(instance, "fire-timer")
    result = {"lot": "vase", "winner": "c", "amount": 30, "bids": 3, "ending": ending}
    assert take_bodies(api, "auction.results") == [result]
    assert api.try_call("auction", "bid", bids[0]).status_code == 404


def test_the_format_indicator_brings_every_format_up_to_date(example):
    api = example("patterns/format-indicator.xml")
    current = {"id": 1, "name": "Ada Byron"}
    api.send("formats.in", '<customer id="1"><name>Ada Byron</name></customer>', headers=XML, type="customer.v1")
    api.send("formats.in", {"id": 1, "first": "Ada", "last": "Byron"}, type="customer.v2")
    api.send("formats.in", current, type="customer.v3")
    api.send("formats.in", "1;Ada Byron", type="customer.csv")
    assert [(found["type"], found["body"]) for found in api.take("formats.out", 3)] == [("customer.v3", current)] * 3
    assert take_bodies(api, "formats.unknown") == ["1;Ada Byron"]


def test_the_purger_takes_only_test_messages(example):
    api = example("patterns/channel-purger.xml")
    for number, environment in enumerate(["test", "live", "test"]):
        api.send("purger.payments", {"n": number}, **properties(environment=environment))
    wait_for_counts(api, "channel-purger", completed=2)
    assert take_bodies(api, "purger.payments") == [{"n": 1}]


def test_the_saga_undoes_its_bookings_when_the_charge_fails(example, partner):
    api = example("patterns/saga.xml")
    flight, hotel = {"id": "F1", "price": 200}, {"id": "H1", "price": 90}
    for path, booking in [("/agency/flights", flight), ("/agency/hotels", hotel)]:
        partner.on(path, Reply(booking))
        partner.on(f"{path}/cancel", Reply())
    partner.on("/agency/charges", Reply(), Reply(status=402))
    trip = {"city": "Oslo"}
    assert api.call("saga", "book", trip) == {"flight": "F1", "hotel": "H1"}
    refused = api.try_call("saga", "book", trip)
    assert (refused.status_code, refused.json()) == (422, {"failed": "charge"})
    assert [(call.path, call.json()) for call in partner.requests()[-3:]] == [
        ("/agency/charges", {"amount": 290}),
        ("/agency/hotels/cancel", hotel),
        ("/agency/flights/cancel", flight),
    ]


def test_store_and_forward_feeds_a_slow_consumer_one_at_a_time(example, partner):
    api, ready = example("patterns/store-and-forward.xml"), threading.Event()
    partner.on("/consumer", Reply(after=ready), Reply(status=503), Reply())
    for number in range(3):
        api.send("forward.in", {"n": number})
    wait_for_counts(api, "store-and-forward", running=1)
    assert len(partner.wait_for("/consumer")) == 1
    ready.set()
    wait_for_counts(api, "store-and-forward", completed=3)
    assert [call.json()["n"] for call in partner.requests()] == [0, 1, 1, 2]


def invoice(number, region="EU", amount="10.50"):
    content = f"<region>{region}</region>\n <customer>Ada &amp; Co</customer><amount>{amount}</amount>"
    return f"<invoice xmlns='urn:example:invoice' number='{number}'>{content}</invoice>"


def submit(api, text):
    return api.try_call("invoice-intake", "submit", text, headers=XML, **properties(tiers="50ms 100ms"))


def test_a_valid_european_invoice_reaches_a_flaky_ledger(example, partner):
    api = example("reliable-delivery")
    partner.on("/ledger", Reply(hang_up=True), *[Reply(status=500)] * 3, Reply())
    refused = submit(api, invoice("I-0", amount="ten"))
    assert refused.status_code == 422
    assert "amount" in refused.json()["detail"]
    submit(api, invoice("I-1", region="US"))
    submit(api, invoice("I-2"))
    wait_for_counts(api, "invoice-delivery", completed=2)
    calls = partner.requests()
    assert (len(calls), len({call.body for call in calls})) == (5, 1)
    assert calls[-1].headers["SOAPAction"] == '"urn:example:ledger:post"'
    post = ElementTree.fromstring(calls[-1].body).find("{*}Body/{urn:example:ledger}post")
    assert [field.text for field in post] == ["I-2", "Ada & Co", "10.50"]
    assert api.instances(process="invoice-failure") == []


def test_an_invoice_that_fails_every_tier_is_logged_intact(start_node, config, partner):
    node = start_node(*config, "--deploy", EXAMPLES / "reliable-delivery")
    partner.on("/ledger", Reply(status=500))
    submit(node.api, invoice("I-3"))
    [failure] = eventually(lambda: node.api.instances(process="invoice-failure", key="I-3"))
    assert node.api.wait_for_status(failure["id"])["variables"]["invoice"] == invoice("I-3")
    assert len(partner.requests()) == 9
    eventually(lambda: "invoice I-3 failed in 3 rounds" in node.log)


def test_the_lowest_bid_at_the_deadline_wins_on_the_trading_hub(example):
    api = example("trading-hub")
    api.put("subscriptions/dawdler", {"topic": "hub.requests.metals.tin"})
    requests = [("metals.tin", 100, "EU"), ("metals.copper", 5, "EU"), ("grain.rye", 500, "US")]
    requests = [dict(zip(["category", "quantity", "region"], row, strict=True), within="1h") for row in requests]
    deals = [in_background(api.call, "trading-hub", "buy", request) for request in requests]
    [seen] = api.take("dawdler")
    wait_for_counts(api, "trading-hub", running=3)
    wait_for_counts(api, "seller-smelter", completed=1)
    wait_for_counts(api, "seller-wholesaler", completed=2)
    wait_until_taken(api, "hub.bids")
    for instance in api.instances(process="trading-hub"):
        api.act(instance["id"], "fire-timer")
    assert [deal.result() for deal in deals] == [
        {"winner": {"seller": "smelter", "price": 700}, "bids": 2},
        {"winner": {"seller": "wholesaler", "price": 45}, "bids": 1},
        {"winner": None, "bids": 0},
    ]
    assert take_bodies(api, "hub.awards.smelter") == [requests[0] | {"seller": "smelter", "price": 700}]
    api.send("hub.bids", {"seller": "dawdler", "price": 1}, correlationId=seen["correlationId"])
    assert dead_letter(api, "hub.bids")[0] == {"seller": "dawdler", "price": 1}


def test_all_the_examples_deploy_together_and_are_short(start_node, config):
    node = start_node(*config, "--deploy", EXAMPLES)
    api = node.api
    assert "this call will fail" not in node.log
    files = [file for file in EXAMPLES.rglob("*.xml") if "urn:baton:process" in file.read_text()]
    names = [ElementTree.parse(file).getroot().get("name") for file in files]
    assert sorted(found["name"] for found in api.items("processes")) == sorted(names)
    assert [file.name for file in files if len(file.read_text().splitlines()) > 40] == []
