// What ActiveMQ's client offers beyond JMS.

import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.AsyncCallback;
import org.apache.activemq.command.ActiveMQDestination;

public class Extensions extends Scenario {
    public void anIndividualAcknowledgementCoversOneMessage() throws Exception {
        Client client = connect(ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE);
        client.fill("a", "b", "c");
        MessageConsumer consumer = client.consumer(client.queue);
        List.of(next(consumer), next(consumer), next(consumer)).get(1).acknowledge();
        client.close();
        same(List.of("a", "c"), leftInQueue());
    }

    public void optimizedAcknowledgementsCoverAllThatWasReceived() throws Exception {
        Client client = connect("jms.optimizeAcknowledge=true", "jms.prefetchPolicy.all=10");
        client.fill(numbers(34));
        same(List.of(numbers(33)), take(client.consumer(client.queue), 33));
        client.close();
        same(List.of("33"), leftInQueue());
    }

    public void asynchronousSendsPassThroughASmallWindowInOrder() throws Exception {
        Client client = connect("jms.useAsyncSend=true", "jms.producerWindowSize=4096");
        MessageProducer producer = client.session.createProducer(client.queue);
        for (String text : numbers(100)) producer.send(client.message(text));
        client.close();
        same(List.of(numbers(100)), leftInQueue());
    }

    public void aCallbackHearsOfEachSendOnceItIsStored() throws Exception {
        Client client = connect();
        BlockingQueue<Object> heard = new LinkedBlockingQueue<>();
        AsyncCallback callback = new AsyncCallback() {
            @Override
            public void onSuccess() {
                heard.add("stored");
            }

            @Override
            public void onException(JMSException refusal) {
                heard.add(refusal);
            }
        };
        var producer = (ActiveMQMessageProducer) client.session.createProducer(client.queue);
        for (String text : numbers(20)) producer.send(client.message(text), callback);
        for (int count = 0; count < 20; count++) same("stored", next(heard));
        same(List.of(numbers(20)), leftInQueue());
    }

    public void anIdleConnectionOutlastsItsInactivityLimit() throws Exception {
        String limit = "wireFormat.maxInactivityDuration";
        Client client = connect(limit + "=3000", limit + "InitalDelay=3000");
        MessageConsumer consumer = client.consumer(client.queue);
        // Each side gives up at its first check that finds a whole period without a frame, so within two periods.
        same(null, consumer.receive(7000));
        client.fill("a");
        same("a", text(next(consumer)));
    }

    public void aCompositeDestinationSendsToAllItsParts() throws Exception {
        Client client = connect();
        MessageConsumer subscriber = connect().consumer(client.topic);
        client.send(client.session.createQueue(name + ".a," + name + ".b,topic://" + name), "order");
        same("order", text(next(subscriber)));
        same(List.of("order"), leftIn(name + ".a"));
        same(List.of("order"), leftIn(name + ".b"));
    }

    public void aCompositeDestinationReceivesFromAllItsParts() throws Exception {
        Client client = connect();
        MessageConsumer consumer = client.consumer(client.session.createQueue(name + ".a," + name + ".b"));
        Client producer = connect();
        for (String part : List.of("a", "b")) producer.send(producer.session.createQueue(name + "." + part), part);
        same(Set.of("a", "b"), Set.copyOf(take(consumer, 2)));
        client.close();
        same(List.of(), leftIn(name + ".a"));
        same(List.of(), leftIn(name + ".b"));
    }

    public void aVirtualTopicFillsTheQueueOfEachConsumerEvenWhileItIsAway() throws Exception {
        Client client = connect();
        Queue billing = client.session.createQueue("Consumer.billing.VirtualTopic." + name);
        Queue audit = client.session.createQueue("Consumer.audit.VirtualTopic." + name);
        MessageConsumer present = client.consumer(billing);
        Client leaving = connect();
        leaving.consumer(audit);
        leaving.close();
        client.send(client.session.createTopic("VirtualTopic." + name), "a", "b", END);
        same(List.of("a", "b"), untilEnd(present));
        same(List.of("a", "b"), untilEnd(connect().consumer(audit)));
    }

    public void aWildcardOverVirtualTopicsCollectsFromThemAll() throws Exception {
        Client client = connect();
        Queue all = client.session.createQueue("Consumer.audit.VirtualTopic." + name + ".>");
        MessageConsumer consumer = client.consumer(all);
        Client producer = connect();
        for (String part : List.of("a", "b")) {
            producer.send(producer.session.createTopic("VirtualTopic." + name + "." + part), part);
        }
        same(List.of("a", "b"), take(consumer, 2));
        client.close();
        producer.send(producer.session.createTopic("VirtualTopic." + name + ".c"), "c");
        same("c", text(next(producer.consumer(all))));
    }

    public void anExclusiveConsumerGetsEverythingUntilItLeaves() throws Exception {
        Client first = connect();
        Queue exclusive = first.session.createQueue(name + "?consumer.exclusive=true");
        MessageConsumer owner = first.consumer(exclusive);
        first.fill("first");
        next(owner);
        Client second = connect();
        MessageConsumer standby = second.consumer(exclusive);
        second.fill(numbers(20));
        same(List.of(numbers(20)), take(owner, 20));
        first.close();
        second.fill("later");
        same("later", text(next(standby)));
    }

    public void aScheduledMessageWaitsForItsDelay() throws Exception {
        Client client = connect();
        MessageConsumer consumer = client.consumer(client.queue);
        client.send(client.queue, client.message("in an hour", "AMQ_SCHEDULED_DELAY", 3_600_000L));
        long sent = System.currentTimeMillis();
        client.send(client.queue, client.message("soon", "AMQ_SCHEDULED_DELAY", 1500L));
        same("soon", text(next(consumer)));
        // ActiveMQ counts from the start of the second.
        check(System.currentTimeMillis() - sent >= 500, "it has waited");
    }

    public void advisoriesTellOtherConnectionsOfTemporaryDestinations() throws Exception {
        Client owner = connect();
        TemporaryQueue earlier = owner.session.createTemporaryQueue();
        ActiveMQConnection watcher = (ActiveMQConnection) connect().connection;
        TemporaryTopic later = owner.session.createTemporaryTopic();
        eventually("both are known", () -> knows(watcher, earlier) && knows(watcher, later));
        earlier.delete();
        eventually("the deleted one is forgotten", () -> !knows(watcher, earlier));
        check(knows(watcher, later), "the other is still known");
        owner.close();
        eventually("the other has ended with its connection", () -> !knows(watcher, later));
    }

    private static boolean knows(ActiveMQConnection connection, Destination temporary) {
        return !connection.isDeleted((ActiveMQDestination) temporary);
    }
}
