// Temporary queues and topics. ActiveMQ's client sends to one only if an advisory has told it that it exists.

import java.util.List;
import javax.jms.*;

public class Temporaries extends Scenario {
    /** The address as another connection learns it. */
    private Destination passed(Destination temporary, Client from, Client to) throws JMSException {
        Message request = from.message("request");
        request.setJMSReplyTo(temporary);
        from.send(from.queue, request);
        MessageConsumer consumer = to.consumer(to.queue);
        Destination address = next(consumer).getJMSReplyTo();
        consumer.close();
        return address;
    }

    public void aServerThatConnectedEarlierAnswersOnEachNewQueue() throws Exception {
        Client server = connect();
        Client client = connect();
        for (String text : numbers(10)) {
            TemporaryQueue answers = client.session.createTemporaryQueue();
            server.send(passed(answers, client, server), text);
            MessageConsumer consumer = client.consumer(answers);
            Message answer = next(consumer);
            same(List.of(text, answers), List.of(text(answer), answer.getJMSDestination()));
            consumer.close();
            answers.delete();
        }
    }

    public void aServerThatConnectsLaterAnswersAllSubscribersOfATopic() throws Exception {
        Client client = connect();
        TemporaryTopic answers = client.session.createTemporaryTopic();
        List<MessageConsumer> subscribers = List.of(client.consumer(answers), client.consumer(answers));
        Client server = connect();
        Destination address = passed(answers, client, server);
        check(address instanceof TemporaryTopic, "the address is a temporary topic");
        server.send(address, "answer");
        for (MessageConsumer subscriber : subscribers) same("answer", text(next(subscriber)));
    }

    public void aQueueKeepsItsMessagesBetweenConsumers() throws Exception {
        Client client = connect();
        TemporaryQueue queue = client.session.createTemporaryQueue();
        client.send(queue, "a", "b");
        for (String expected : List.of("a", "b")) {
            MessageConsumer consumer = client.consumer(queue);
            same(expected, text(next(consumer)));
            consumer.close();
        }
    }

    public void onlyItsOwnConnectionMayConsume() throws Exception {
        Client owner = connect();
        Client other = connect();
        Destination address = passed(owner.session.createTemporaryQueue(), owner, other);
        refused(InvalidDestinationException.class, () -> other.consumer(address));
    }

    public void sendsAreRefusedOnceItIsDeleted() throws Exception {
        Client owner = connect();
        Client other = connect();
        TemporaryQueue queue = owner.session.createTemporaryQueue();
        Destination address = passed(queue, owner, other);
        MessageConsumer consumer = owner.consumer(queue);
        refused(JMSException.class, queue::delete);
        other.send(address, "in time");
        next(consumer);
        consumer.close();
        queue.delete();
        eventually("a send is refused", () -> !succeeds(() -> other.send(address, "late")));
    }

    public void sendsAreRefusedOnceItsConnectionHasClosed() throws Exception {
        Client owner = connect();
        Client other = connect();
        Destination address = passed(owner.session.createTemporaryQueue(), owner, other);
        other.send(address, "in time");
        owner.close();
        eventually("a send is refused", () -> !succeeds(() -> other.send(address, "late")));
    }
}
