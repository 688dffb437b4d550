"""Processes as consumers and producers, among STOMP and HTTP clients."""

import json

import pytest

from harness import EXAMPLES, eventually, texts

INDIVIDUAL = {"ack": "client-individual"}


@pytest.fixture
def client(start_node, node, clients):
    """On another node than `api`."""
    return clients.stomp(start_node().stomp)


def deploy(api, name, activities):
    api.deploy(f'<process name="{name}" xmlns="urn:baton:process">{activities}</process>')


def bodies(messages):
    return [message["body"] for message in messages]


def test_a_topic_starts_every_process_that_listens_to_it(api, client):
    for name, source in [("all", 'topic="orders.&gt;"'), ("big", 'topic="orders.*" selector="total &gt; 100"')]:
        receive = f'<receive {source} variable="order" createInstance="yes"/>'
        deploy(api, name, f'{receive}<send queue="{name}"><body>$order.id</body></send>')

    client.send("/topic/orders.eu", '{"id": 1}', total=5)
    client.send("/topic/orders.eu.fr", '{"id": 2}', total=500)
    client.send("/topic/orders.us", '{"id": 3}', total=500)

    assert (bodies(api.take("all", 3)), bodies(api.take("big"))) == ([1, 2, 3], [3])


def test_a_process_reads_a_text_message_as_xml_and_answers_at_its_private_address(api, start_node, clients):
    deploy(
        api,
        "sku",
        """<receive queue="in" variable="order" headers="asked" createInstance="yes"/>
           <send to="{$asked.replyTo}" correlationId="{$asked.correlationId}">
             <body>$order | xpath("/order/@sku")</body>
           </send>""",
    )
    client = clients.stomp(start_node().stomp, auto_content_length=False)
    client.subscribe("/temp-queue/replies")

    client.send("in", '<order sku="A-1"/>', {"reply-to": "/temp-queue/replies", "correlation-id": "7"})

    reply = client.next()
    assert (reply.text, reply["correlation-id"]) == ("A-1", "7")


def test_the_example_conversation_runs_over_stomp(api, client):
    for name in ("ask", "replier"):
        api.deploy(EXAMPLES / f"{name}.xml")
    client.subscribe("results")

    client.send("questions", '{"text": "hello", "patience": 60}', {"correlation-id": "c1"})

    result = client.next()
    assert (json.loads(result.body), result["outcome"]) == ({"answer": "HELLO"}, "answered")


def test_what_a_processs_selector_passes_over_is_left_for_other_consumers(api, client):
    deploy(
        api,
        "long",
        """<receive queue="leave" selector="days &gt;= 10" variable="days" createInstance="yes"/>
           <send queue="approved"><body>$days</body></send>""",
    )
    for days in (3, 10, 9):
        client.send("leave", str(days), days=days)
    assert bodies(api.take("approved")) == [10]

    client.subscribe("leave")

    assert texts(client.take(2)) == ["3", "9"]


@pytest.mark.parametrize("early", [True, False])
def test_a_computed_selector_takes_the_first_match_without_a_correlation(api, client, early):
    deploy(
        api,
        "pickup",
        """<receive operation="start" variable="wanted" createInstance="yes"/>
           <receive queue="parcels" selector="owner = {$wanted}" variable="parcel"/>""",
    )

    def send_parcels():
        for number, owner in enumerate(["Ann", "O'Brien", "O'Brien"]):
            client.send("parcels", str(number), owner=owner)

    if early:
        send_parcels()
    instance = api.call("pickup", "start", "O'Brien")["instanceId"]
    if not early:
        send_parcels()

    assert api.wait_for_status(instance)["variables"]["parcel"] == 1
    second = api.call("pickup", "start", "Ann")["instanceId"]
    assert api.wait_for_status(second)["variables"]["parcel"] == 0


@pytest.mark.parametrize(("unit", "first"), [("queue", ["a1"]), ("group", ["a1", "b1"])])
def test_one_at_a_time_holds_starts_back_while_correlated_messages_flow(api, client, unit, first):
    deploy(
        api,
        "job",
        f"""<receive queue="jobs" selector="step = 'start'" variable="job" createInstance="yes" oneAtATime="{unit}">
              <correlation set="job" key=".body" initiate="yes"/>
            </receive>
            <send queue="started"><body>$job</body></send>
            <receive queue="jobs" selector="step = 'end'"><correlation set="job" key=".body"/></receive>""",
    )
    for job in ("a1", "a2", "b1"):
        client.send("jobs", job, step="start", JMSXGroupID=job[0])
    assert bodies(api.take("started", len(first))) == first
    assert len(api.instances(process="job")) == len(first)

    client.send("jobs", "a1", step="end", JMSXGroupID="a")

    assert bodies(api.take("started")) == ["a2"]


def invoking(api, target, timeout="30s"):
    deploy(
        api,
        "caller",
        f"""<receive operation="start" variable="task" createInstance="yes"/>
            <invoke {target} variable="answer" timeout="{timeout}">
              <body>$task</body>
              <catch faultName="timeout"><assign variable="answer">"timed out"</assign></catch>
              <catch faultName="refused"><assign variable="answer">$fault.body</assign></catch>
            </invoke>""",
    )
    return api.call("caller", "start", "task")["instanceId"]


def answer_of(api, instance):
    return api.wait_for_status(instance)["variables"]["answer"]


def discarded(api):
    return api.get("temp-queues")["counts"]["discarded"]


@pytest.mark.parametrize("headers", [{}, {"faultName": "refused"}])
def test_a_stomp_worker_does_a_processs_task(api, client, headers):
    client.subscribe("work", INDIVIDUAL)
    instance = invoking(api, 'queue="work"')

    task = client.next()
    client.do("BEGIN", {"transaction": "t"})
    client.send(task["reply-to"], '{"done": true}', headers, transaction="t")
    client.ack(task, transaction="t")
    client.do("COMMIT", {"transaction": "t"})

    assert (task.text, answer_of(api, instance)) == ("task", {"done": True})


def test_on_a_topic_the_first_reply_wins_and_the_other_is_counted(api, client):
    for _ in range(2):
        client.subscribe("/topic/quotes")
    instance = invoking(api, 'topic="quotes"')

    for request, price in zip(client.take(2), ("10", "9"), strict=True):
        client.send(request["reply-to"], price)

    assert answer_of(api, instance) == 10
    eventually(lambda: discarded(api) == 1)


def test_a_reply_after_the_timeout_is_discarded_and_counted(api, client):
    client.subscribe("work")
    instance = invoking(api, 'queue="work"', timeout="1s")
    task = client.next()
    assert answer_of(api, instance) == "timed out"

    client.send(task["reply-to"], "late")

    eventually(lambda: discarded(api) == 1)


def test_a_process_forwards_every_message_once_through_kill_9(node, api, clients):
    deploy(
        api,
        "forward",
        """<receive queue="in" variable="n" createInstance="yes"/><send queue="out"><body>$n</body></send>""",
    )
    api.put("queues/in", {"rate": 500})
    api.post("queues/in/batch", {"messages": [{"body": n} for n in range(500)]})
    eventually(lambda: api.browse("out"))

    node.kill()
    consumer = clients.stomp(node.start().stomp)
    consumer.subscribe("out")

    assert texts(consumer.take(500)) == [str(n) for n in range(500)]
    assert api.queue("out")["counts"]["in"] == 500
