"""WS-Addressing: replies that relate to their requests or go elsewhere, and callbacks without a correlation set."""

import threading
from hashlib import sha256
from uuid import UUID

import pytest
from zeep.plugins import HistoryPlugin
from zeep.wsa import WsAddressingPlugin

from harness import Reply, eventually
from harness.depot import WSA, WSDL, XML, bpel, client, descriptor, echo, envelope, project, store, text_of

ECHO = "/soap/Echo/in"
VERSIONS = {
    "1.0": WSA,
    "2004/08": "http://schemas.xmlsoap.org/ws/2004/08/addressing",
    "2003/03": "http://schemas.xmlsoap.org/ws/2003/03/addressing",
}


def copy(source: str, target: str) -> str:
    return f"<assign><copy><from>{source}</from><to>{target}</to></copy></assign>"


BUYER = bpel(
    "Buyer",
    """<partnerLink name="in" partnerLinkType="d:store" myRole="store"/>
    <partnerLink name="seller" partnerLinkType="d:quote" myRole="offer" partnerRole="ask"/>""",
    ["store", "ask", "offer"],
    f"""<receive partnerLink="in" operation="store" variable="store" createInstance="yes"/>
    <reply partnerLink="in" operation="store" variable="store"/>
    {copy("string($store.body/name)", "$ask.body")}
    <invoke partnerLink="seller" operation="ask" inputVariable="ask"/>
    <receive partnerLink="seller" operation="offer" variable="offer"/>""",
)
SELLER = bpel(
    "Seller",
    '<partnerLink name="buyer" partnerLinkType="d:quote" myRole="ask" partnerRole="offer"/>',
    ["ask", "offer"],
    f"""<receive partnerLink="buyer" operation="ask" variable="ask" createInstance="yes"/>
    {copy("concat('for ', $ask.body)", "$offer.body")}
    <invoke partnerLink="buyer" operation="offer" inputVariable="offer"/>""",
)


def headers(namespace: str = WSA, **contents: str) -> str:
    """A content that is a URL is made an endpoint reference with one parameter."""
    reference = "<a:Address>{}</a:Address><a:ReferenceParameters><ticket>7</ticket></a:ReferenceParameters>"
    return "".join(
        f'<a:{name} xmlns:a="{namespace}" s:mustUnderstand="1">'
        f"{reference.format(text) if text.startswith('http') else text}</a:{name}>"
        for name, text in contents.items()
    )


def buy(api, name: str, process: str = "Buyer") -> str:
    return api.request("POST", f"/soap/{process}/in", envelope(store(name)), headers=XML).headers["baton-instance-id"]


def offer_of(api, instance: str) -> str:
    return api.wait_for_status(instance)["variables"]["offer"]


def test_a_soap_client_gets_a_reply_that_relates_to_its_request(node):
    node.api.deploy_zip(project(echo("store")))
    history = HistoryPlugin()
    assert client(node.url + ECHO, plugins=[WsAddressingPlugin(), history]).service.store("a").name == "a"

    sent, received = history.last_sent["envelope"], history.last_received["envelope"]
    assert received.findtext(f".//{{{WSA}}}RelatesTo") == sent.findtext(f".//{{{WSA}}}MessageID")
    assert received.findtext(f".//{{{WSA}}}Action") == "urn:depot:store:storeResponse"
    fault = node.api.request("POST", ECHO, envelope("<other/>", headers(MessageID="urn:1")), headers=XML).content
    assert (text_of(fault, "RelatesTo"), text_of(fault, "Action")) == ("urn:1", f"{WSA}/soap/fault")


def test_a_reply_and_a_fault_go_where_the_request_says_if_that_host_is_allowed(start_node, partner):
    api = start_node("--allow-hosts", partner.url.removeprefix("http://")).api
    api.deploy_zip(project(echo("store")))
    replies, faults = (partner.on(path, Reply(status=202)) for path in ("/replies", "/faults"))

    def post(name: str, namespace: str = WSA, **contents: str):
        return api.request("POST", ECHO, envelope(store(name), headers(namespace, **contents)), headers=XML)

    for count, namespace in enumerate(VERSIONS.values(), 1):
        assert post("a", namespace, MessageID=f"urn:{count}", ReplyTo=replies, FaultTo=faults).status_code == 202
        reply = partner.wait_for("/replies", count)[-1].body
        found = [text_of(reply, name) for name in ("RelatesTo", "To", "ticket", "name")]
        assert (found, namespace.encode() in reply) == ([f"urn:{count}", replies, "7", "a"], True)

    assert text_of(post("a", MessageID="urn:4", FaultTo=faults).content, "name") == "a"
    assert post("bad", MessageID="urn:5", FaultTo=faults).status_code == 202
    (fault,) = partner.wait_for("/faults")
    assert (text_of(fault.body, "RelatesTo"), text_of(fault.body, "faultcode")) == ("urn:5", "f:refused")
    assert post("a", MessageID="urn:6", ReplyTo=f"{WSA}/none").content == b""

    started = len(api.instances())
    assert "--allow-hosts" in post("a", MessageID="urn:7", ReplyTo=replies.replace("127.0.0.1", "localhost")).text
    assert "expected a MessageID" in post("a", ReplyTo=replies).text
    assert (len(api.instances()), len(partner.requests())) == (started, 4)


def test_a_reply_outlasts_a_crash_and_an_outage_and_can_be_resubmitted(start_node, partner):
    node = start_node("--allow-hosts", "127.0.0.1")
    node.api.deploy_zip(project(echo("store")))
    url = partner.on("/", Reply(after=threading.Event()), Reply(status=503), Reply(status=404), Reply(status=202))
    node.api.request("POST", ECHO, envelope(store("a"), headers(MessageID="urn:1", ReplyTo=url)), headers=XML)
    partner.wait_for("/")
    node.kill()
    api = start_node("--allow-hosts", "127.0.0.1").api

    partner.wait_for("/", 3)
    (letter,) = eventually(lambda: api.request("GET", "queues/DLQ.Echo").is_success and api.browse("DLQ.Echo"))
    assert "status 404" in letter["properties"]["deadLetterReason"]
    api.post("queues/DLQ.Echo/resubmit", {"ids": [letter["id"]]})
    assert len({request.body for request in partner.wait_for("/", 4)}) == 1


@pytest.mark.parametrize("version", VERSIONS)
def test_a_callback_finds_its_instance_by_the_id_of_its_request(api, partner, version):
    own, url = "http://baton.example/offers", partner.on("/", Reply(status=202))
    settings = f"""<invoke partnerLink="seller" url="{url}" addressing="{version}"/>
        <provide partnerLink="seller" url="{own}"/>"""
    api.deploy_zip({"depot.wsdl": WSDL, "buyer.bpel": BUYER, "baton.xml": descriptor(Buyer=settings)})
    instances = {name: buy(api, name) for name in ("tea", "jam")}
    asked = {text_of(request.body, "ask"): request.body for request in partner.wait_for("/", 2)}
    assert [text_of(asked["tea"], name) for name in ("ReplyTo", "To", "Action")] == [own, url, "urn:ask"]
    assert VERSIONS[version].encode() in asked["tea"]
    # The customer knows the instance's id, and with it the ids of its activities.
    known = [sha256(UUID(instances["tea"]).bytes + frame.to_bytes(8, "big")).hexdigest()[:8] for frame in range(50)]
    conversation, activity = text_of(asked["tea"], "MessageID").split(":")[-2:]
    assert (conversation[:8] in known, activity[:8] in known) == (False, True)

    assert "RelatesTo" in api.request("POST", "/offers", envelope("<d:offer>stray</d:offer>"), headers=XML).text
    for name in ("jam", "tea"):
        header = headers(VERSIONS[version], RelatesTo=text_of(asked[name], "MessageID"))
        callback = envelope(f"<d:offer>for {name}</d:offer>", header)
        assert api.request("POST", "/offers", callback, headers=XML).status_code == 202
        assert f">for {name}<" in offer_of(api, instances[name])


def test_a_process_calls_back_where_the_request_says_if_that_host_is_allowed(start_node, partner):
    api = start_node("--allow-hosts", "127.0.0.1").api
    oracle = '<deployment xmlns="urn:baton:deployment" dialect="oracle"/>'
    api.deploy_zip({"depot.wsdl": WSDL, "seller.bpel": SELLER, "baton.xml": oracle})
    url = partner.on("/", Reply(status=202))

    def ask(reply_to: str) -> str:
        request = envelope("<d:ask>tea</d:ask>", headers(VERSIONS["2003/03"], MessageID="id-1", ReplyTo=reply_to))
        return api.request("POST", "/soap/Seller/buyer", request, headers=XML).headers["baton-instance-id"]

    api.wait_for_status(ask(url))
    refused = api.wait_for_status(ask(url.replace("127.0.0.1", "localhost")), "incident")
    assert "--allow-hosts" in refused["fault"]["message"]
    (callback,) = partner.requests()
    assert [text_of(callback.body, name) for name in ("RelatesTo", "ticket", "offer")] == ["id-1", "7", "for tea"]
    assert VERSIONS["2003/03"].encode() in callback.body


def test_processes_of_one_deployment_call_back_whichever_of_them_asked(api):
    oracle = '<deployment xmlns="urn:baton:deployment" dialect="oracle"/>'
    other = BUYER.replace('name="Buyer"', 'name="Other"')
    api.deploy_zip({"depot.wsdl": WSDL, "b.bpel": BUYER, "o.bpel": other, "s.bpel": SELLER, "baton.xml": oracle})
    instances = {f"{process} {n}": buy(api, f"{process} {n}", process) for process in ("Buyer", "Other") for n in "12"}
    for name, instance in instances.items():
        assert f">for {name}<" in offer_of(api, instance)


def test_processes_that_know_each_other_only_by_url_call_back_over_http(start_node):
    node = start_node("--allow-hosts", "127.0.0.1")
    seller = descriptor(Seller='<provide partnerLink="buyer" addressing="1.0"/>')
    buyer = descriptor(
        Buyer=f"""<invoke partnerLink="seller" url="{node.url}/soap/Seller/buyer" addressing="2004/08"/>
        <provide partnerLink="seller" url="{node.url}/offers"/>"""
    )
    node.api.deploy_zip({"depot.wsdl": WSDL, "s.bpel": SELLER, "baton.xml": seller})
    node.api.deploy_zip({"depot.wsdl": WSDL, "b.bpel": BUYER, "baton.xml": buyer})
    for name, instance in {name: buy(node.api, name) for name in ("tea", "jam")}.items():
        assert f">for {name}<" in offer_of(node.api, instance)


def test_each_parallel_round_with_its_own_partner_link_gets_its_own_callback(api, partner):
    link = '<partnerLink name="seller" partnerLinkType="d:quote" myRole="offer" partnerRole="ask"/>'
    rounds = f"""<receive partnerLink="in" operation="store" variable="store" createInstance="yes"/>
    <reply partnerLink="in" operation="store" variable="store"/>
    <forEach counterName="n" parallel="yes">
      <startCounterValue>1</startCounterValue><finalCounterValue>3</finalCounterValue>
      <scope><partnerLinks>{link}</partnerLinks>
        <variables><variable name="ask" messageType="d:ask"/><variable name="offer" messageType="d:offer"/></variables>
        <sequence>{copy("$n", "$ask.body")}
          <invoke partnerLink="seller" operation="ask" inputVariable="ask"/>
          <receive partnerLink="seller" operation="offer" variable="offer"/>
          <if><condition>$offer.body != $n</condition><throw faultName="d:mixedUp"/></if>
        </sequence>
      </scope>
    </forEach>"""
    process = bpel("Buyer", '<partnerLink name="in" partnerLinkType="d:store" myRole="store"/>', ["store"], rounds)
    settings = f"""<invoke partnerLink="seller" url="{partner.on("/", Reply(status=202))}" addressing="1.0"/>
        <provide partnerLink="seller" url="http://baton.example/offers"/>"""
    api.deploy_zip({"depot.wsdl": WSDL, "b.bpel": process, "baton.xml": descriptor(Buyer=settings)})
    instance = buy(api, "tea")
    ids = {text_of(request.body, "ask"): text_of(request.body, "MessageID") for request in partner.wait_for("/", 3)}
    for n in "312":
        api.request("POST", "/offers", envelope(f"<d:offer>{n}</d:offer>", headers(RelatesTo=ids[n])), headers=XML)
    api.wait_for_status(instance)
