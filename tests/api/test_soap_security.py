"""WS-Security's UsernameToken and Timestamp, asked for and sent, and headers that must be understood."""

import base64
import hashlib
import json
from datetime import UTC, datetime, timedelta

import pytest
import zeep
from lxml import etree
from zeep.wsse.username import UsernameToken
from zeep.wsse.utils import WSU

from harness import Reply
from harness.depot import WSDL, XML, bpel, client, echo, envelope, project, store, text_of
from harness.tokens import Guarded

ECHO = "/soap/Echo/in"
WSSE = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"
PASSWORD = "s3cret <&> word"
USERS = """
[soap-users.ann]
password = { env = "PASSWORD" }
[soap-users.bob]
password = { env = "PASSWORD" }
processes = ["Other*"]
"""


def timestamp(age: timedelta = timedelta()) -> etree.Element:
    created = datetime.now(UTC) - age
    return WSU.Timestamp(WSU.Created(created.isoformat()), WSU.Expires((created + timedelta(minutes=5)).isoformat()))


def security(entries: str) -> str:
    return f'<w:Security xmlns:w="{WSSE}" s:mustUnderstand="1">{entries}</w:Security>'


def test_a_soap_client_signs_in_with_a_username_token(configured):
    node, other = configured(USERS, PASSWORD=PASSWORD), configured(USERS, PASSWORD=PASSWORD)
    node.api.deploy_zip(project(echo("store"), '<provide partnerLink="in" security="usernameToken timestamp"/>'))
    first, second = client(node.url + ECHO), client(other.url + ECHO)
    guarded = Guarded(node)
    token, viewer = guarded.holder("shop", "admin", "Echo").token, guarded.holder("else", "admin", "Other").token

    def call(user: str, password: str, through: zeep.Client = first, **options) -> str:
        through.wsse = UsernameToken(user, password, **{"timestamp_token": timestamp()} | options)
        return through.service.store("a").name

    once = {"use_digest": True, "nonce": "only once", "created": datetime.now(UTC)}
    assert [call("ann", PASSWORD), call("ann", PASSWORD, **once), call("anyone", token)] == ["a"] * 3
    for user, password, options, cause in [
        ("ann", PASSWORD, once | {"through": second}, "used before"),
        ("ann", "wrong", {}, "is wrong"),
        ("ann", "wrong", {"use_digest": True}, "is wrong"),
        ("bob", PASSWORD, {}, "is wrong"),
        ("anyone", viewer, {}, "does not cover"),
        ("ann", PASSWORD, {"use_digest": True, "created": datetime.now(UTC) - timedelta(hours=1)}, "expired"),
        ("ann", PASSWORD, {"timestamp_token": timestamp(timedelta(hours=1))}, "expired"),
        ("ann", PASSWORD, {"timestamp_token": None}, "expected a Timestamp"),
    ]:
        with pytest.raises(zeep.exceptions.Fault, match=cause):
            call(user, password, **options)
    assert "expected a UsernameToken" in guarded.admin.request("POST", ECHO, envelope(store("a")), headers=XML).text

    instances = guarded.admin.instances()
    kept = json.dumps([guarded.admin.history(instance["id"]) for instance in instances]) + node.log
    assert (len(instances), "Password" in kept, "s3cret" in kept, token in kept) == (3, False, False, False)
    guarded.close()


@pytest.mark.parametrize("reads", [False, True])
def test_a_password_is_stored_only_for_a_process_that_may_read_it(api, reads):
    more = f"""<message name="signed" xmlns:u="{WSSE}">
          <part name="body" element="d:ask"/><part name="who" element="u:Security"/></message>
        <portType name="signed"><operation name="signed">
          <input message="d:signed"/><output message="d:offer"/></operation></portType>
        <p:partnerLinkType name="signed"><p:role name="signed" portType="d:signed"/></p:partnerLinkType>
        <binding name="signed" type="d:signed"><soap:binding style="document"/><operation name="signed">
          <input><soap:body use="literal" parts="body"/>
            <soap:header message="d:signed" part="who" use="literal"/></input>
          <output><soap:body use="literal"/></output></operation></binding>"""
    schema = f'<x:schema targetNamespace="{WSSE}"><x:element name="Security"/></x:schema></types>'
    on, source = 'partnerLink="in" operation="signed"', "$signed.who/*/*[2]" if reads else "$signed.body"
    activities = f"""<receive {on} variable="signed" createInstance="yes"/>
        <assign><copy><from>string({source})</from><to>$offer.body</to></copy></assign><reply {on} variable="offer"/>"""
    link = '<partnerLink name="in" partnerLinkType="d:signed" myRole="signed"/>'
    wsdl = WSDL.replace("<!--more-->", more).replace("</types>", schema)
    deployed = api.deploy_zip(project(bpel("Echo", link, ["signed", "offer"], activities), wsdl=wsdl))

    token = "<w:UsernameToken><w:Username>a</w:Username><w:Password>s3cret</w:Password></w:UsernameToken>"
    request = envelope("<d:ask>tea</d:ask>", security(token) + "<d:login>unbound</d:login>")
    reply = api.request("POST", ECHO, request, headers=XML).content

    kept = json.dumps([[api.instance(it["id"]), api.history(it["id"])] for it in api.instances()])
    assert text_of(reply, "offer") == ("s3cret" if reads else "tea")
    assert ("s3cret" in kept, "storedPassword" in json.dumps(deployed), "unbound" in kept) == (reads, reads, False)


def test_a_service_that_asks_for_no_token_understands_only_a_timestamp(api):
    api.deploy_zip(project(echo("store")))

    def post(entries: str) -> bytes:
        return api.request("POST", ECHO, envelope(store("a"), security(entries)), headers=XML).content

    reply = post(etree.tostring(timestamp()).decode())
    assert datetime.fromisoformat(text_of(reply, "Expires")) > datetime.now(UTC)
    token = "<w:UsernameToken><w:Username>a</w:Username><w:Password>b</w:Password></w:UsernameToken>"
    assert text_of(post(token), "faultcode") == "soap:MustUnderstand"
    assert text_of(post("<Signature/>"), "faultcode") == "f:UnsupportedSecurityToken"


@pytest.mark.parametrize("digest", [False, True])
def test_an_endpoint_adds_its_username_token_and_no_instance_sees_it(configured, partner, digest):
    own = security("<w:UsernameToken><w:Username>a</w:Username><w:Password>theirs</w:Password></w:UsernameToken>")
    partner.on("/", Reply(envelope(store("back"), own), headers=XML))
    keys = f'user = "ann", password = {{ env = "PASSWORD" }}, timestamp = true, digest = {str(digest).lower()}'
    api = configured(f'[endpoints.depot]\nurl = "{partner.url}"\nws-security = {{ {keys} }}', PASSWORD=PASSWORD).api
    api.deploy_zip(project(echo("store", relays=True), '<invoke partnerLink="out" endpoint="depot"/>'))

    reply = api.request("POST", ECHO, envelope(store("a")), headers=XML)
    assert text_of(reply.content, "name") == "back"
    sent, expected = partner.requests()[0].body, PASSWORD
    if digest:
        created = etree.fromstring(sent).findtext(".//{*}UsernameToken/{*}Created")
        hashed = hashlib.sha1(base64.b64decode(text_of(sent, "Nonce")) + (created + PASSWORD).encode()).digest()
        expected = base64.b64encode(hashed).decode()
    assert (text_of(sent, "Username"), text_of(sent, "Password")) == ("ann", expected)
    assert datetime.fromisoformat(text_of(sent, "Expires")) > datetime.now(UTC)
    history = json.dumps(api.history(reply.headers["baton-instance-id"]))
    assert ("back" in history, "Password" in history) == (True, False)


def test_a_call_fails_if_it_lacks_a_token_or_its_answer_is_stale_or_not_understood(api, partner):
    def failure(header: str, settings: str = "") -> str:
        url = partner.on("/", Reply(envelope(store("back"), header), headers=XML))
        api.deploy_zip(project(echo("store", relays=True), f'<invoke partnerLink="out" url="{url}" {settings}/>'))
        return text_of(api.request("POST", ECHO, envelope(store("a")), headers=XML).content, "faultstring")

    assert ("has `ws-security`" in failure("", 'security="usernameToken"'), partner.requests()) == (True, [])
    assert "`{urn:depot}session`, which must be understood" in failure('<d:session s:mustUnderstand="1"/>')
    assert "expired" in failure(security(etree.tostring(timestamp(timedelta(hours=1))).decode()))
    assert failure(security(etree.tostring(timestamp()).decode()) + "<d:session/>", 'security="timestamp"') is None
    assert text_of(partner.requests()[-1].body, "Timestamp")
