// What Baton makes of the rarer options of ActiveMQ's client, and which it refuses.

import java.util.Collections;
import java.util.Enumeration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQQueue;

public class ClientOptions extends Scenario {
    public void aWildcardReadsTheQueuesThatExistAndThoseThatComeLater() throws Exception {
        Client client = connect();
        for (String part : List.of("", ".a", "x.a")) client.send(client.session.createQueue(name + part), "to" + part);
        MessageConsumer consumer = client.consumer(client.session.createQueue(name + ".>"));
        same(Set.of("to", "to.a"), Set.copyOf(take(consumer, 2)));
        Queue later = client.session.createQueue(name + ".b.c");
        client.send(later, "later");
        same(later, next(consumer).getJMSDestination());
        client.close();
        same(List.of("tox.a"), leftIn(name + "x.a"));
        same(List.of(), leftIn(name + ".a"));
    }

    public void thePartsOfACompositeShareOnePrefetchAndOneAcknowledgement() throws Exception {
        Client client = connect(Session.CLIENT_ACKNOWLEDGE, "jms.prefetchPolicy.all=3");
        for (String text : numbers(40)) client.send(client.session.createQueue(name + "." + text.length()), text);
        MessageConsumer consumer = client.consumer(client.session.createQueue(name + ".1," + name + ".2"));
        Set<String> texts = new HashSet<>(take(consumer, 29));
        Message last = next(consumer);
        last.acknowledge();
        client.close();
        texts.add(text(last));
        List<String> left = leftIn(name + ".1");
        left.addAll(leftIn(name + ".2"));
        texts.addAll(left);
        same(List.of(10, 40), List.of(left.size(), texts.size()));
    }

    public void aPullEndsWithAMessageOrWithItsTimeout() throws Exception {
        for (String source : List.of(name, name + ".empty," + name)) {
            Client client = connect("jms.prefetchPolicy.all=0");
            MessageConsumer consumer = client.consumer(client.session.createQueue(source));
            for (String text : numbers(5)) {
                same(null, consumer.receiveNoWait());
                same(null, consumer.receive(5));
                client.fill(text, "second");
                same(text, text(consumer.receiveNoWait()));
                same("second", text(consumer.receive()));
            }
            client.close();
        }
        Client client = connect("jms.prefetchPolicy.all=0");
        same(null, client.consumer(client.session.createQueue(name + ".none.*")).receive(5));
    }

    public void aBrowserNeedsNoPrefetchAndMayHaveAWildcard() throws Exception {
        Client client = connect("jms.prefetchPolicy.all=0");
        client.send(client.session.createQueue(name + ".a," + name + ".b"), numbers(3));
        for (String suffix : List.of(".*", ".none.*")) {
            QueueBrowser browser = client.session.createBrowser(client.session.createQueue(name + suffix));
            Enumeration<?> shown = browser.getEnumeration();
            same(suffix.equals(".*") ? 6 : 0, Collections.list(shown).size());
        }
    }

    public void aMessageThatExpiresInThePrefetchIsADeadLetter() throws Exception {
        Client client = connect();
        MessageConsumer consumer = client.consumer(client.queue);
        Message brief = client.message("brief");
        client.producer().send(client.queue, brief, DeliveryMode.PERSISTENT, 4, 500);
        client.fill("lasting");
        eventually("it has expired", () -> System.currentTimeMillis() > brief.getJMSExpiration());
        same("lasting", text(next(consumer)));
        Message letter = next(client.consumer(client.session.createQueue("DLQ." + name)));
        check(letter.getStringProperty("deadLetterReason").contains("expired"), "it says why");
    }

    public void aRefusedAsynchronousSendReachesTheExceptionListener() throws Exception {
        Client client = connect("jms.useAsyncSend=true");
        BlockingQueue<JMSException> heard = new LinkedBlockingQueue<>();
        client.connection.setExceptionListener(heard::add);
        client.fill("half of a pair: \uD83D", "whole");
        same(MessageFormatException.class, next(heard).getClass());
        client.close();
        same(List.of("whole"), leftInQueue());
    }

    public void whatIsNotSupportedIsRefusedByName() throws Exception {
        Client client = connect();
        Session session = client.session;
        List<Action> actions = List.of(
                () -> client.consumer(session.createTopic(name + "?consumer.retroactive=true")),
                () -> client.consumer(session.createQueue(name + "?consumer.priority=5")),
                () -> client.consumer(session.createTopic("ActiveMQ.Advisory.Connection")),
                () -> ((ActiveMQConnection) client.connection).destroyDestination(new ActiveMQQueue(name)));
        List<String> names =
                List.of("consumer.retroactive", "consumer.priority", "Advisory.Connection", "destroyDestination");
        for (int at = 0; at < names.size(); at++) {
            String cause = refused(JMSException.class, actions.get(at));
            check(cause.contains(names.get(at) + "` is not supported"), "it is named in: " + cause);
        }
    }

    public void theFirstMessageOfEachGroupSaysSo() throws Exception {
        Client client = connect();
        MessageConsumer consumer = client.consumer(client.queue);
        for (String group : List.of("a first", "a later", "b first")) {
            client.send(client.queue, client.message(group, "JMSXGroupID", group.substring(0, 1)));
            same(group.endsWith("first"), next(consumer).getBooleanProperty("JMSXGroupFirstForConsumer"));
        }
    }

    public void theNamesOfPropertiesIncludeTheDeliveryCountAndTheirValuesKeepAnEmoji() throws Exception {
        Client client = connect();
        client.send(client.queue, client.message("a", "mood", "\uD83D\uDE00"));
        Message message = next(client.consumer(client.queue));
        Enumeration<?> names = message.getPropertyNames();
        same(Set.of("mood", "JMSXDeliveryCount"), Set.copyOf(Collections.list(names)));
        same("\uD83D\uDE00", message.getStringProperty("mood"));
    }

    public void olderVersionsOfTheProtocolWork() throws Exception {
        for (int version = 9; version < 12; version++) {
            Client client = connect(Session.SESSION_TRANSACTED, "wireFormat.version=" + version);
            Message sent = client.message("v" + version);
            client.send(client.queue, sent);
            client.session.commit();
            same(sent.getJMSMessageID(), next(client.consumer(client.queue)).getJMSMessageID());
            client.session.commit();
            client.close();
        }
        same(List.of(), leftInQueue());
    }

    public void aNameThatTheClientWouldMisreadDoesNotEndItsConnection() throws Exception {
        Client client = connect();
        Message request = client.message("a");
        request.setJMSReplyTo(new ActiveMQQueue("any") {
            @Override
            public String getPhysicalName() {
                return "a?b=%";
            }
        });
        client.send(client.queue, request);
        same("a%3Fb=%", ((Queue) next(client.consumer(client.queue)).getJMSReplyTo()).getQueueName());
    }
}
