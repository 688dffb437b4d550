// Where Baton and ActiveMQ differ on purpose, with the result on each. docs/reference/jms.md lists them.

import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import javax.jms.*;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.XATransactionId;

public class Differences extends Scenario {
    public void aPoisonMessageGoesToTheDeadLettersOfItsOwnQueueWithItsTypes() throws Exception {
        String policy = "jms.redeliveryPolicy.";
        String[] options = {
            policy + "maximumRedeliveries=2", policy + "initialRedeliveryDelay=0", policy + "redeliveryDelay=0"
        };
        Client producer = connect();
        Message poison = Bodies.typedMap(producer.session);
        poison.setJMSCorrelationID(name);
        producer.send(producer.queue, poison);
        producer.fill("sound");
        Client client = connect(Session.SESSION_TRANSACTED, options);
        MessageConsumer consumer = client.consumer(client.queue);
        for (int delivery = 1; delivery <= 3; delivery++) {
            same(delivery, next(consumer).getIntProperty("JMSXDeliveryCount"));
            client.session.rollback();
        }
        same("sound", text(next(consumer)));
        client.session.commit();

        Queue deadLetters = producer.session.createQueue(differs("DLQ." + name, "ActiveMQ.DLQ"));
        Message letter = next(producer.session.createConsumer(deadLetters, "JMSCorrelationID = '" + name + "'"));
        Bodies.checkTypedMap(letter);
        same(poison.getJMSMessageID(), letter.getJMSMessageID());
        String cause = letter.getStringProperty(differs("deadLetterReason", "dlqDeliveryFailureCause"));
        check(cause.contains("RedeliveryPolicy"), "the dead letter has the client's reason: " + cause);
        client.close();
        same(List.of(), leftInQueue());
    }

    public void aHigherPriorityGoesFirst() throws Exception {
        Client client = connect();
        client.fill("usual");
        client.producer().send(client.queue, client.message("urgent"), DeliveryMode.PERSISTENT, 9, 0);
        same(differs(List.of("urgent", "usual"), List.of("usual", "urgent")), leftInQueue());
    }

    public void xaIsRefusedAndTheConnectionGoesOn() throws Exception {
        XAConnection connection = closedAtTheEnd(new ActiveMQXAConnectionFactory(urls.get(0)).createXAConnection());
        XASession session = connection.createXASession();
        XATransactionId id = new XATransactionId();
        id.setGlobalTransactionId(name.getBytes());
        id.setBranchQualifier(new byte[] {1});
        MessageProducer producer = session.createProducer(session.createQueue(name));
        Action transaction = () -> {
            session.getXAResource().start(id, XAResource.TMNOFLAGS);
            producer.send(session.createTextMessage("by XA"));
            session.getXAResource().end(id, XAResource.TMSUCCESS);
            session.getXAResource().prepare(id);
            session.getXAResource().commit(id, false);
        };
        if (differs(true, false)) {
            String cause = refused(XAException.class, transaction);
            check(cause.contains("XA") && cause.contains("local transaction"), "it says what to do: " + cause);
        } else {
            transaction.run();
        }
        connection.createXASession().createTemporaryQueue();
        same(differs(List.of(), List.of("by XA")), leftInQueue());
    }

    public void aPropertyKeepsAnEmojiAndTheNamesIncludeTheDeliveryCount() throws Exception {
        Client client = connect();
        client.send(client.queue, client.message("a", "note", Bodies.AWKWARD));
        Message arrived = next(client.consumer(client.queue));
        same(differs(true, false), Bodies.AWKWARD.equals(arrived.getStringProperty("note")));
        List<?> names = Collections.list((Enumeration<?>) arrived.getPropertyNames());
        same(differs(true, false), names.contains("JMSXDeliveryCount"));
    }

    public void someKindsOfConsumerAreRefused() throws Exception {
        Connection connection = closedAtTheEnd(factory().createConnection());
        connection.setClientID(name);
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        List<Action> consumers = List.of(
                () -> session.createConsumer(session.createTopic(name + "?consumer.retroactive=true")),
                () -> session.createConsumer(session.createQueue(name + "?consumer.priority=5")),
                () -> session.createDurableSubscriber(session.createTopic(name + ".a," + name + ".b"), "both"),
                () -> session.createConsumer(session.createTopic("ActiveMQ.Advisory.Connection")));
        for (Action consumer : consumers) same(differs(false, true), succeeds(consumer));
    }

    public void aClientCannotDestroyAQueue() throws Exception {
        Client client = connect();
        client.fill("a");
        Action destroy = () -> ((ActiveMQConnection) client.connection).destroyDestination(new ActiveMQQueue(name));
        same(differs(false, true), succeeds(destroy));
        same(differs(List.of("a"), List.of()), leftInQueue());
    }

    public void aRepeatingScheduleIsRefused() throws Exception {
        Client client = connect();
        Message repeating = client.message("tick", "AMQ_SCHEDULED_PERIOD", 3_600_000L, "AMQ_SCHEDULED_REPEAT", 2);
        same(differs(false, true), succeeds(() -> client.send(client.queue, repeating)));
    }
}
