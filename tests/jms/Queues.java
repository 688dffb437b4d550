// Which consumer of a queue gets which message.

import java.util.ArrayList;
import java.util.Comparator;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import javax.jms.*;

public class Queues extends Scenario {
    private record Heard(int consumer, Message message) {}

    private BlockingQueue<Heard> listen(int consumers) throws Exception {
        BlockingQueue<Heard> heard = new LinkedBlockingQueue<>();
        for (int number = 0; number < consumers; number++) {
            int consumer = number;
            Client client = connect();
            client.consumer(client.queue).setMessageListener(message -> heard.add(new Heard(consumer, message)));
        }
        return heard;
    }

    private static List<String> browse(Client client, String selector) throws JMSException {
        List<String> texts = new ArrayList<>();
        QueueBrowser browser = client.session.createBrowser(client.queue, selector);
        for (Enumeration<?> all = browser.getEnumeration(); all.hasMoreElements(); ) {
            texts.add(text((Message) all.nextElement()));
        }
        browser.close();
        return texts;
    }

    public void competingListenersGetEachMessageOnce() throws Exception {
        BlockingQueue<Heard> heard = listen(3);
        connect().fill(numbers(60));
        List<String> texts = new ArrayList<>();
        while (texts.size() < 60) texts.add(text(next(heard).message));
        texts.sort(Comparator.comparing(Integer::valueOf));
        same(List.of(numbers(60)), texts);
        close();
        same(List.of(), leftInQueue());
    }

    public void aGroupSticksToOneConsumerAndKeepsItsOrder() throws Exception {
        BlockingQueue<Heard> heard = listen(2);
        Client[] producers = {connect(), connect()};
        Map<String, Integer> owners = new HashMap<>();
        // The queue is empty between the rounds, and each round has the other producer.
        for (int round = 0; round < 4; round++) {
            Client producer = producers[round % 2];
            for (int number = 0; number < 15; number++) {
                producer.send(producer.queue, producer.message("" + number / 5, "JMSXGroupID", "g" + number % 5));
            }
            Map<String, Integer> counts = new HashMap<>();
            for (int number = 0; number < 15; number++) {
                Heard one = next(heard);
                String group = one.message.getStringProperty("JMSXGroupID");
                same(owners.computeIfAbsent(group, first -> one.consumer), one.consumer);
                same("" + (counts.merge(group, 1, Integer::sum) - 1), text(one.message));
            }
        }
    }

    public void aGroupsConsumerMayHoldManyOfItAndAnotherTakesOverWhenItLeaves() throws Exception {
        Client first = connect(Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer owner = first.consumer(first.queue);
        for (String text : numbers(3)) first.send(first.queue, first.message(text, "JMSXGroupID", "g"));
        same(List.of(numbers(3)), take(owner, 3));
        Client second = connect();
        MessageConsumer successor = second.consumer(second.queue);
        second.send(second.queue, second.message("3", "JMSXGroupID", "g"));
        same("3", text(next(owner)));
        first.close();
        same(List.of(numbers(4)), take(successor, 4));
    }

    public void withoutPrefetchAConsumerHoldsOnlyWhatItAskedFor() throws Exception {
        Client client = connect("jms.prefetchPolicy.all=0");
        MessageConsumer consumer = client.consumer(client.queue);
        same(null, consumer.receiveNoWait());
        same(null, consumer.receive(50));
        client.fill("a", "b", "c");
        same("a", text(next(consumer)));
        same(List.of("b", "c"), leftInQueue());
        client.fill("d");
        same("d", text(next(consumer)));
    }

    public void aConsumerHoldsNoMoreThanItsPrefetch() throws Exception {
        Client slow = connect(Session.CLIENT_ACKNOWLEDGE, "jms.prefetchPolicy.all=2");
        slow.fill(numbers(20));
        next(slow.consumer(slow.queue));
        // It has room for two besides the one that it has received.
        Client other = connect();
        MessageConsumer consumer = other.consumer(other.queue);
        check(!take(consumer, 17).contains("0"), "the other consumer gets the rest");
    }

    public void aSelectorLeavesOtherMessagesInTheQueue() throws Exception {
        Client client = connect();
        client.send(client.queue, client.message("small", "total", (short) 5, "region", "eu"));
        client.send(client.queue, client.message("text", "total", "500", "region", "eu"));
        client.send(client.queue, client.message("none", "region", "eu"));
        client.send(client.queue, client.message("large", "total", 500.5f, "region", "eu"));
        same("large", text(next(client.session.createConsumer(client.queue, "total > 100 AND region LIKE 'e_'"))));
        client.close();
        same(List.of("small", "text", "none"), leftInQueue());
    }

    public void selectorsReadEveryTypeAndTheHeaders() throws Exception {
        Client client = connect();
        Object[] properties = {"b", (byte) 1, "s", (short) 2, "i", 3, "l", 1L << 40, "f", 0.5f, "d", 0.1, "yes", true};
        Message wanted = client.message("wanted", properties);
        wanted.setJMSCorrelationID("c-1");
        wanted.setJMSType("order");
        client.producer().send(client.queue, client.message("other"), DeliveryMode.PERSISTENT, 4, 0);
        client.producer().send(client.queue, wanted, DeliveryMode.NON_PERSISTENT, 3, 0);
        client.fill("last");
        for (String selector : List.of(
                "b + s = i AND l = 1099511627776 AND f = 0.5 AND d = 0.1 AND yes",
                "s BETWEEN 1.5 AND 2.5 AND missing IS NULL",
                "JMSCorrelationID IN ('c-1', 'c-2') AND JMSType = 'order' AND JMSPriority = 3",
                "JMSDeliveryMode = 'NON_PERSISTENT'",
                "JMSMessageID = '" + wanted.getJMSMessageID() + "' AND JMSTimestamp = " + wanted.getJMSTimestamp())) {
            same(Map.of(selector, List.of("wanted")), Map.of(selector, browse(client, selector)));
        }
    }

    public void aSelectorThatIsNotValidIsRefusedAndTheConnectionGoesOn() throws Exception {
        Client client = connect();
        refused(InvalidSelectorException.class, () -> client.session.createConsumer(client.queue, "total >"));
        client.fill("a");
        same("a", text(next(client.consumer(client.queue))));
    }

    public void aBrowserShowsMoreThanItsPrefetchAndTakesNothing() throws Exception {
        Client client = connect("jms.prefetchPolicy.all=4");
        same(List.of(), browse(client, null));
        client.fill(numbers(30));
        same(List.of(numbers(30)), browse(client, null));
        same("0, delivery 1", delivery(next(connect().consumer(client.queue))));
    }

    public void anExpiredMessageIsNotDelivered() throws Exception {
        Client client = connect();
        Message brief = client.message("brief");
        client.producer().send(client.queue, brief, DeliveryMode.PERSISTENT, 4, 20);
        eventually("it has expired", () -> System.currentTimeMillis() > brief.getJMSExpiration() + 20);
        client.fill("lasting");
        same(List.of("lasting"), leftInQueue());
    }
}
