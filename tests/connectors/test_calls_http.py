"""What an HTTP or SOAP call sends, when it is repeated, and how its answer is read."""

import gzip
import threading
import zlib

import pytest

from harness import Reply, eventually
from harness.bank import BPEL, WSDL
from harness.scenario import process, take_bodies

START = '<receive operation="go" variable="m" createInstance="yes"/>'
JSON = {"content-type": "application/json"}
FAULT = b"""<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/"><e:Body><e:Fault>
  <faultcode>e:Server</faultcode><faultstring>starting up</faultstring></e:Fault></e:Body></e:Envelope>"""


def run(api, url, attributes="", children="<body>$m</body>", body="parcel"):
    api.deploy(process("p", f'{START}<invoke url="{url}" {attributes} variable="answer">{children}</invoke>'))
    return api.call("p", "go", body)["instanceId"]


def incident(api, instance):
    return api.wait_for_status(instance, "incident")["fault"]["message"]


def keys(partner):
    return [request.headers["Idempotency-Key"] for request in partner.requests()]


def run_soap(api, url, attributes='timeout="1h"'):
    """A `catchAll` around the call would complete the instance."""
    descriptor = f"""<deployment xmlns="urn:baton:deployment"><process name="p">
      <invoke partnerLink="bank" {attributes}/></process></deployment>"""
    source = BPEL.format(assign="").replace(
        "<sequence>", "<faultHandlers><catchAll><empty/></catchAll></faultHandlers><sequence>"
    )
    api.deploy_zip({"t.wsdl": WSDL.format(address=url), "p.bpel": source, "baton.xml": descriptor})
    return api.call("p", "go", '<note xmlns="urn:t"/>', headers={"content-type": "application/xml"})["instanceId"]


def soap_fault(status):
    return Reply(FAULT, status, {"content-type": "text/xml"})


def test_a_corrected_request_has_a_new_key_and_an_unchanged_one_keeps_it(api, partner):
    instance = run(api, partner.on("/pay", Reply(status=422), Reply(status=422), Reply(status=500), Reply("paid")))
    for correction in ({"m": "parcel"}, {"m": "box"}, {"m": "box"}):
        incident(api, instance)
        api.patch(f"instances/{instance}/variables", correction)
        api.act(instance, "retry")
    api.wait_for_status(instance)
    first, unchanged, corrected, again = keys(partner)
    assert first == unchanged != corrected == again


def test_a_conflict_is_retried_only_if_it_says_when(api, partner):
    url = partner.on("/pay", Reply(status=409, headers={"retry-after": "0"}), Reply(status=409))
    assert "status 409" in incident(api, run(api, url, 'retry="1ms 1ms 1ms"'))
    assert len(partner.requests()) == 2


def test_a_good_answer_that_is_too_large_is_not_asked_for_again(start_node, partner):
    api = start_node("--max-body", "10000").api
    large = b"x" * 20_000
    url = partner.on("/pay", Reply(large, 503), Reply(large))
    assert "--max-body" in incident(api, run(api, url, 'retry="1ms 1ms 1ms"'))
    assert len(partner.requests()) == 2
    url = partner.on("/small", Reply(gzip.compress(large), headers={"content-encoding": "gzip"}))
    assert "--max-body" in incident(api, run(api, url))


def test_a_request_on_a_connection_that_the_partner_has_just_closed_is_sent_on_a_new_one(api, partner):
    served = set()

    def once_on_each_connection(_):
        """Each connection has a thread of its own."""
        is_reused = threading.current_thread() in served
        served.add(threading.current_thread())
        return Reply(status=202, hang_up=is_reused)

    url = partner.on("/pay", once_on_each_connection)
    for _ in range(4):
        api.wait_for_status(run(api, url))
    assert len(partner.requests()) > len(set(keys(partner))) == 4
    before = len(partner.requests())
    for _ in range(2):
        api.wait_for_status(run_soap(api, url))
    assert len(partner.requests()) == before + 2


def test_a_partner_that_hangs_up_on_a_new_connection_is_not_asked_again(api, partner):
    incident(api, run(api, partner.on("/pay", Reply(hang_up=True), Reply())))
    assert len(partner.requests()) == 1


def test_retrying_a_rethrown_failure_calls_again_and_repeats_nothing_else(api, partner):
    api.deploy(
        process(
            "p",
            f"""<faultHandlers><catch faultName="callFailed"><send queue="log"><body>"alert"</body></send><rethrow/>
                </catch></faultHandlers>{START}<send queue="log"><body>"before"</body></send>
                <invoke url="{partner.on("/pay", Reply(status=500), Reply("paid"))}" variable="answer"/>
                <send queue="log"><body>$answer</body></send>""",
        )
    )
    instance = api.call("p", "go")["instanceId"]
    incident(api, instance)
    api.act(instance, "retry")
    api.wait_for_status(instance)
    assert take_bodies(api, "log", 3) == ["before", "alert", "paid"]
    assert len(set(keys(partner))) == 1


@pytest.mark.parametrize(
    ("reply", "timeout"),
    [(Reply(after=threading.Event()), "1s"), (Reply(hang_up=True), "1h"), (Reply(status=504), "1h")],
    ids=["silence", "hang-up", "gateway"],
)
def test_a_soap_request_that_may_have_been_taken_is_repeated_only_if_asked(api, partner, reply, timeout):
    url = partner.on("/pay", reply, reply, Reply(status=202))
    instance = run_soap(api, url, f'timeout="{timeout}"')
    assert "was not repeated" in incident(api, instance)
    assert api.instance(instance)["fault"]["attempts"] == 1
    partner.wait_for("/pay")
    api.wait_for_status(run_soap(api, url, f'timeout="{timeout}" retry="1ms 1ms 1ms"'))


def test_a_soap_request_that_a_crash_cut_short_is_not_repeated(node, api, partner):
    instance = run_soap(api, partner.on("/pay", Reply(after=threading.Event()), Reply(status=202)))
    partner.wait_for("/pay")
    node.kill()
    node.start()
    assert "was not repeated" in incident(api, instance)
    assert len(partner.requests()) == 1
    api.act(instance, "retry")
    api.wait_for_status(instance)


def test_a_soap_fault_that_reports_an_outage_is_retried_and_never_caught_by_catch_all(api, partner):
    api.wait_for_status(run_soap(api, partner.on("/pay", soap_fault(503), Reply(status=202))))
    assert len(partner.requests()) == 2
    for status in (503, 401):
        assert "starting up" in incident(api, run_soap(api, partner.on("/pay", soap_fault(status)), 'retry=""'))
    api.wait_for_status(run_soap(api, partner.on("/pay", soap_fault(500))))


def test_a_soap_partner_that_cannot_be_reached_is_tried_again(api, partner):
    # It does not speak TLS, so no connection comes about.
    instance = run_soap(api, partner.url.replace("http:", "https:"))
    eventually(lambda: api.instance(instance)["waitingFor"][0].get("retryAt"))


def test_a_compressed_answer_is_decoded(api, partner):
    text = b'{"total": 7}'
    for coding, content in {"gzip": gzip.compress(text), "deflate": zlib.compress(text), "identity": text}.items():
        url = partner.on("/sum", Reply(content, headers=JSON | {"content-encoding": coding}))
        assert api.wait_for_status(run(api, url))["variables"]["answer"] == {"total": 7}
    for coding, cause in {"gzip": "not the gzip", "br": "`br`"}.items():
        url = partner.on("/sum", Reply(gzip.compress(text)[:-5], headers=JSON | {"content-encoding": coding}))
        assert cause in incident(api, run(api, url))


def test_a_request_without_a_body_has_a_length_if_its_method_expects_one(api, partner):
    url = partner.on("/act", Reply())
    for method in ("POST", "PUT", "PATCH", "GET"):
        api.wait_for_status(run(api, url, f'method="{method}"', ""))
    api.wait_for_status(run(api, url, body=""))
    assert [one.headers.get_all("content-length") for one in partner.requests()] == [["0"], ["0"], ["0"], None, ["0"]]
