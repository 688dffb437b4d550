"""W3C trace context on its way through processes, and spans as a collector gets them."""

import base64
import json
import re
import threading

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from harness import Reply, eventually
from harness.desk import BPEL, FILES, SOAP_11, envelope
from harness.monitoring import Scrape
from harness.scenario import process

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
PARENT = f"00-{TRACE}-{SPAN}-01"
TRACED = {"traceparent": PARENT, "tracestate": "shop=1,bank=x y"}
OTHER = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
RELAY = process(
    "relay",
    """<pick createInstance="yes">
         <onMessage operation="go"><empty/></onMessage><onMessage queue="in"><empty/></onMessage>
       </pick>
       <send queue="out"><body>1</body></send>""",
)


def deploy_journey(api, url):
    api.deploy(RELAY)
    key = '<correlation set="id" key=".body" initiate="{}"/>'
    steps = f"""<receive operation="begin" createInstance="yes">{key.format("yes")}</receive>
        <receive operation="more">{key.format("no")}</receive>
        <wait for="10ms"/>
        <invoke url="{url}" retry="10ms"/>
        <invoke process="relay" operation="go"/>"""
    api.deploy(process("journey", steps))


def descriptor(binding):
    desk = f'<process name="Desk">{binding}</process>'
    return {"baton.xml": f'<deployment xmlns="urn:baton:deployment">{desk}</deployment>'}


def context(headers):
    return {name: headers[name] for name in ("traceparent", "tracestate") if name in headers}


def exported(collector):
    """Parsed strictly, as OTLP's types. Its JSON differs from protobuf's only in that ids are hexadecimal."""

    def in_base64(found):
        return f'{found[1]}"{base64.b64encode(bytes.fromhex(found[2])).decode()}"'

    spans = {}
    for request in collector.requests("/v1/traces"):
        assert request.headers["content-type"] == "application/json"
        text = re.sub(r'("(?:traceId|spanId|parentSpanId)":)"(\w*)"', in_base64, request.body.decode())
        [resource] = json_format.Parse(text, ExportTraceServiceRequest()).resource_spans
        spans |= {span.span_id.hex(): span for span in resource.scope_spans[0].spans}
    return spans


def attributes(span):
    return {one.key: one.value.string_value or one.value.int_value for one in span.attributes}


def test_a_trace_outlasts_waits_timers_and_a_kill_and_reaches_calls_and_children(node, api, partner):
    deploy_journey(api, partner.on("/ship", Reply(status=503), Reply("shipped")))
    api.call("journey", "begin", 1, headers=TRACED)
    node.kill()
    node.start()

    api.call("journey", "more", 1)

    assert api.take("out")[0]["properties"] == TRACED
    assert [context(request.headers) for request in partner.requests()] == [TRACED, TRACED]


def test_a_trace_comes_in_by_every_way(node, api, clients):
    api.deploy(RELAY)
    client = clients.wire(node.stomp)
    client.subscribe("/queue/out")

    api.send("in", 1, headers=TRACED)
    api.post("queues/in/batch", {"messages": [{"body": 1}]}, headers=TRACED)
    api.send("in", 1, headers=OTHER, **{f"property.{name}": value for name, value in TRACED.items()})
    client.send("/queue/in", "1", TRACED)
    api.send("in", 1)

    assert [context(message.headers) for message in client.take(5)] == [TRACED] * 4 + [{}]


def test_a_reply_to_a_queue_is_in_the_trace(api):
    api.deploy_zip(FILES | descriptor('<provide partnerLink="guest" operation="greet" queue="ask"/>'))

    api.send("ask", envelope("Ada"), replyTo="answers", headers=SOAP_11 | TRACED)

    assert api.take("answers")[0]["properties"] == TRACED


def test_a_trace_passes_from_a_soap_request_to_a_soap_call(api, partner):
    answer = re.sub("<greet .*</greet>", '<greeting xmlns="urn:desk">Hello</greeting>', envelope(""))
    url = partner.on("/desk", Reply(answer, headers=SOAP_11))
    link = '<partnerLink name="back" partnerLinkType="d:Link" partnerRole="desk"/>'
    invoke = '<invoke partnerLink="back" operation="greet" inputVariable="in" outputVariable="out"/>'
    bpel = BPEL.replace("<partnerLinks>", f"<partnerLinks>{link}").replace("<reply ", f"{invoke}<reply ")
    api.deploy_zip(FILES | {"bpel/desk.bpel": bpel} | descriptor(f'<invoke partnerLink="back" url="{url}"/>'))

    api.post("/soap/Desk/guest", envelope("Ada"), headers=SOAP_11 | TRACED)

    assert [context(request.headers) for request in partner.requests()] == [TRACED]


def test_headers_are_judged_as_the_standard_says(api):
    api.deploy(RELAY)
    invalid = [
        PARENT.upper(),
        PARENT + "-more",
        PARENT[:-1],
        f"{PARENT}, {PARENT}",
        f"ff{PARENT[2:]}",
        f"00-{'0' * 32}-{SPAN}-01",
        f"00-{TRACE}-{'0' * 16}-01",
        f"00-+{TRACE[1:]}-{SPAN}-01",
        "",
    ]
    long = [f"k{n}={'v' * 100}" for n in range(5)]
    cases = [(parent, "a=1", {}) for parent in invalid] + [
        (f"cc-{TRACE}-{SPAN}-09-more", "a=1 ,, b@c=2", {"traceparent": PARENT, "tracestate": "a=1,b@c=2"}),
        (PARENT, "Upper=1", {"traceparent": PARENT}),
        (PARENT, ",".join(f"k{n}=1" for n in range(33)), {"traceparent": PARENT}),
        (PARENT, ",".join([f"a={'v' * 200}", *long]), {"traceparent": PARENT, "tracestate": ",".join(long[:4])}),
    ]
    for parent, state, _ in cases:
        api.call("relay", "go", headers={"traceparent": parent, "tracestate": state})

    assert [message["properties"] for message in api.take("out", len(cases))] == [passed for *_, passed in cases]


def test_spans_form_one_tree_with_what_partners_and_consumers_are_told(start_node, partner):
    partner.on("/v1/traces", Reply(status=503), Reply({}))
    settings = {"ENDPOINT": partner.url, "HEADERS": "x-key=a%20b"}
    node = start_node(env={f"OTEL_EXPORTER_OTLP_{name}": value for name, value in settings.items()})
    deploy_journey(node.api, partner.on("/ship", Reply(status=503), Reply("shipped")))

    instance = node.api.call("journey", "begin", 1, headers=OTHER)["instanceId"]
    node.api.call("journey", "more", 1, headers=TRACED)
    [sent] = node.api.take("out")
    node.api.wait_for_status(instance)
    node.stop()

    spans = exported(partner)

    def ancestry(headers):
        _, trace, span, _ = headers["traceparent"].split("-")
        names = []
        while span != SPAN:
            assert spans[span].trace_id.hex() == trace == TRACE
            names.append(spans[span].name)
            span = spans[span].parent_span_id.hex()
        return names

    more = "journey operation more"
    assert [ancestry(request.headers) for request in partner.requests("/ship")] == [["GET", "journey timer", more]] * 2
    assert ancestry(sent["properties"]) == ["relay operation go", "journey result", more]
    named = {span.name: span for span in spans.values()}
    assert [link.span_id for link in named[more].links] == [named["journey operation begin"].span_id]
    assert attributes(named[more]).items() >= {"baton.instance.id": instance, "baton.process.version": 1}.items()
    calls = [span for span in spans.values() if span.kind == Span.SPAN_KIND_CLIENT]
    outcomes = [(attributes(span)["http.response.status_code"], span.status.code) for span in calls]
    assert sorted(outcomes) == [(200, Status.STATUS_CODE_UNSET), (503, Status.STATUS_CODE_ERROR)]
    assert all(0 < span.start_time_unix_nano < span.end_time_unix_nano for span in spans.values())
    assert {request.headers["x-key"] for request in partner.requests("/v1/traces")} == {"a b"}


def test_only_sampled_work_that_committed_is_exported(start_node, partner, database):
    node = start_node("--otlp-endpoint", partner.on("/v1/traces", Reply({})))
    node.api.deploy(RELAY)
    unsampled = {"traceparent": PARENT[:-1] + "0"}
    node.api.call("relay", "go")
    node.api.call("relay", "go", headers=unsampled)
    assert [message["properties"] for message in node.api.take("out", 2)] == [{}, unsampled]

    database.query("alter table baton.history add constraint refuse check (false) not valid")
    assert node.api.try_call("relay", "go", headers=OTHER).status_code == 500
    database.query("alter table baton.history drop constraint refuse")
    node.api.call("relay", "go", headers=TRACED)
    node.stop()

    assert [span.trace_id.hex() for span in exported(partner).values()] == [TRACE]
    assert '"stringValue": "baton"' in json.dumps(partner.requests()[0].json()["resourceSpans"][0]["resource"])


def test_a_collector_that_hangs_or_refuses_holds_nothing_up(start_node, partner):
    release = threading.Event()
    api = start_node("--otlp-endpoint", partner.on("/v1/traces", Reply({}, after=release))).api
    api.deploy(RELAY)
    api.call("relay", "go", headers=TRACED)
    partner.wait_for("/v1/traces")

    for _ in range(5):
        api.call("relay", "go", headers=TRACED)

    assert len(api.take("out", 6)) == 6
    assert Scrape(api)("spans_exported_total") == 0
    release.set()
    eventually(lambda: Scrape(api)("spans_exported_total") == 6)

    partner.on("/v1/traces", Reply(status=400))
    api.call("relay", "go", headers=TRACED)
    eventually(lambda: Scrape(api)("spans_dropped_total") == 1)
