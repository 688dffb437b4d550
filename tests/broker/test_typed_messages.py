"""JMS's kinds of body and types of value, as processes, HTTP and STOMP send and see them."""

import pytest

from harness import run_baton
from harness.scenario import process

MAP = "application/vnd.baton.map+json"
STREAM = "application/vnd.baton.stream+json"
OBJECT = "application/x-java-serialized-object"
TYPED = {
    "body": {"count": 7, "price": 0.1, "raw": "AP8=", "rate": "NaN"},
    "contentType": f'{MAP}; types="count:short,price:float,raw:bytes,rate:double"',
    "properties": {"small": 1, "tags": [1, 2], "weight": 1.1},
    "propertyTypes": "small:byte,tags:(0:long,1:long),weight:float",
}
START = '<receive queue="in" variable="m" headers="h" createInstance="yes"/>'


def send(api, queue, *messages):
    api.post(f"queues/{queue}/batch", {"messages": messages})


def typed_part(message):
    return {key: message.get(key) for key in TYPED}


def test_types_last_through_a_dead_letter_a_resubmission_and_a_replay(api):
    api.put("queues/q", {"journal": "1h", "maxDeliveries": 1})
    send(api, "q", TYPED)

    api.nack("q", *api.receive("q", selector="small = 1 AND weight = 1.1f"))
    [dead] = api.browse("DLQ.q")
    api.post("queues/DLQ.q/resubmit")
    [resubmitted] = api.take("q")
    api.post("queues/q/journal/replay")
    [replayed] = api.take("q")

    assert (dead["bodyType"], dead["propertyTypes"]) == ("map", TYPED["propertyTypes"])
    assert typed_part(resubmitted) == typed_part(replayed) == TYPED


def test_a_process_reads_a_map_as_an_object_and_passes_it_on_with_its_types(api):
    sends = """<send queue="out" headers="h"><body>$m</body></send>
        <send queue="out"><body>{total: ($m.count * $m.price), small: $h.properties.small}</body></send>"""
    api.deploy(process("p", START + sends))

    send(api, "in", TYPED)

    passed_on, computed = api.take("out", 2)
    assert typed_part(passed_on) == TYPED
    assert (computed["body"], computed["contentType"]) == ({"total": 0.7, "small": 1}, "application/json")


def test_a_process_chooses_the_kind_of_body_and_the_types(api, node, clients):
    sends = """<send queue="out" as="map" types="id:long, price:double" producerId="ID:order-{$m.id}">
          <property name="level" type="short">"3"</property><body>$m</body></send>
        <send queue="out" as="stream" types="1:char"><body>[$m.id, "x"]</body></send>
        <send queue="out" as="bytes"><body>$m</body></send>
        <send queue="out" as="text"><body>"plain"</body></send>"""
    api.deploy(process("p", START + sends))

    api.send("in", {"id": 7, "price": 5})

    (client := clients.wire(node.stomp)).subscribe("out", {"ack": "client"})
    a_map, a_stream, some_bytes, a_text = client.take(4)
    assert (a_map.text, a_map["content-type"]) == ('{"id":7,"price":5.0}', rf'{MAP}; types="id\clong"')
    assert (a_map["JMSMessageID"], a_map["level"]) == (r"ID\corder-7", "3")
    assert (a_stream.text, a_stream["content-type"]) == ('[7,"x"]', rf'{STREAM}; types="1\cchar"')
    assert (some_bytes["content-type"], "content-length" in some_bytes.headers) == ("application/json", True)
    assert (a_text.text, "content-length" in a_text.headers) == ("plain", False)
    assert api.browse("out")[0]["propertyTypes"] == "level:short"


@pytest.mark.parametrize(
    ("attributes", "correlation_id"),
    [('producerId="ID:a-1"', "ID:a-1"), ('producerId="ID:a-1" correlationId="c"', "c"), ("", None)],
)
def test_an_answer_has_the_id_by_which_its_requester_knows_the_request(api, attributes, correlation_id):
    answer = '<send inReplyTo="h" headers="h"><body>{n: $m[0], id: $h.id}</body></send>'
    ask = f'<send queue="in" replyTo="answers" {attributes} as="stream"><body>[5]</body></send>'
    api.deploy(process("server", START + answer))
    api.deploy(process("client", '<receive operation="go" createInstance="yes"/>' + ask))

    api.call("client", "go")

    [answer] = api.take("answers")
    assert (answer["body"]["n"], answer["replyTo"]) == (5, None)
    assert answer["correlationId"] == (correlation_id or answer["body"]["id"])


def test_a_reply_keeps_its_kind_and_types_on_its_way_through_the_caller(api):
    reply = '<reply operation="ask" as="map" types="n:byte"><body>{n: 5}</body></reply>'
    ask = '<invoke process="server" operation="ask" variable="a"/><send queue="out"><body>$a</body></send>'
    api.deploy(process("server", '<receive operation="ask" createInstance="yes"/>' + reply))
    api.deploy(process("client", START + ask))

    api.send("in", {})

    [answer] = api.take("out")
    assert (answer["body"], answer["contentType"]) == ({"n": 5}, f'{MAP}; types="n:byte"')


def test_a_stomp_client_that_sends_on_a_map_or_an_object_keeps_it_one(api, node, clients):
    send(api, "a", TYPED, {"bodyBase64": "rO0=", "contentType": OBJECT})
    (client := clients.wire(node.stomp)).subscribe("a")

    for message in client.take(2):
        client.send("b", message.body, {"content-type": message["content-type"], "content-length": len(message.body)})

    a_map, an_object = api.take("b", 2)
    assert (a_map["bodyType"], a_map["contentType"], a_map["body"]) == ("map", TYPED["contentType"], TYPED["body"])
    assert (an_object["bodyType"], an_object["bodyBase64"]) == ("object", "rO0=")


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        ({"body": [1], "contentType": MAP}, "expected a JSON object"),
        ({"body": [300], "contentType": f'{STREAM}; types="0:byte"'}, "300 does not fit the type `byte`"),
        ({"properties": {"n": 1.5}, "propertyTypes": "n:int"}, "1.5 does not fit the type `int`"),
        ({"propertyTypes": "n=int"}, "expected names with types"),
    ],
)
def test_a_message_that_does_not_fit_its_types_is_refused(api, message, complaint):
    response = api.request("POST", "queues/q/batch", {"messages": [message]})

    assert response.is_client_error
    assert complaint in response.json()["detail"]


@pytest.mark.parametrize(
    ("activity", "complaint"),
    [
        ('<send queue="q" types="a:int"/>', "`types` applies only with"),
        ('<send queue="q" as="map" types="a:integer"/>', "found `integer`"),
        ('<send queue="q" as="map"><body contentType="a/b">{}</body></send>', "`contentType` applies only with"),
        ('<send queue="q" producerId="7"/>', "begins with `ID:`"),
        ('<invoke url="http://127.0.0.1:1" as="map"/>', "`as` applies only with"),
    ],
)
def test_attributes_that_cannot_work_are_found_before_deployment(tmp_path, activity, complaint):
    (tmp_path / "p.xml").write_text(process("p", START + activity))

    checked = run_baton("check", tmp_path / "p.xml")

    assert checked.returncode != 0
    assert complaint in checked.stdout + checked.stderr


def test_a_scenario_checks_the_kind_and_the_types(tmp_path):
    (tmp_path / "p.xml").write_text(process("p", START + '<send queue="out" headers="h"><body>$m</body></send>'))

    def outcome(kind="map", entry="short", field="byte"):
        (tmp_path / "p.test.xml").write_text(f"""<scenarios><scenario name="s">
            <send queue="in"><property name="f" type="byte">1</property><body as="map" types="n:short">{{"n": 1}}</body>
            </send><expectMessage queue="out"><property name="f" type="{field}">1</property>
              <body as="{kind}" {f'types="n:{entry}"' if entry else ""}>{{"n": 1}}</body></expectMessage>
            </scenario></scenarios>""")
        done = run_baton("test", tmp_path / "p.test.xml", "--against", tmp_path / "p.xml")
        return done.returncode, done.stdout + done.stderr

    assert outcome()[0] == 0
    assert "the type of body.n" in outcome(entry="long")[1]
    assert "the type of the property f" in outcome(field="short")[1]
    assert "the kind of body" in outcome(kind="bytes", entry=None)[1]


def test_an_exported_instance_gets_its_message_with_the_same_types(api, node, tmp_path):
    source = process("p", START + '<send queue="out" headers="h"><body>$m</body></send>')
    api.deploy(source)
    send(api, "in", TYPED)
    api.take("out")

    exported = run_baton("instances", "export", api.instances()[0]["id"], "--url", node.url).stdout
    (tmp_path / "p.xml").write_text(source)
    (tmp_path / "p.test.xml").write_text(exported)
    replayed = run_baton("test", tmp_path / "p.test.xml", "--against", tmp_path / "p.xml")

    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
    assert 'as="map" types="count:short,price:float,raw:bytes,rate:double"' in exported
    assert 'type="float">1.1<' in exported
