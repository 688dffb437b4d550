// A Java program whose messages leave and come back, by a bridge or by a client of another protocol. The test names the
// queue from which they leave. They come back to the queue of that name and `.back`.

import java.net.URL;
import java.util.List;
import javax.jms.*;
import org.apache.activemq.ActiveMQSession;

public class Bridged extends Scenario {
    public void everyKindComesBackAsItWas() throws Exception {
        Client client = connect();
        Session session = client.session;
        String away = Scenarios.ask("queue");
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes("[1]".getBytes());
        StreamMessage stream = session.createStreamMessage();
        for (Object value : Bodies.entries().values()) stream.writeObject(value);
        Message text = client.message(Bodies.AWKWARD, "JMSXGroupID", "customer 7", "JMSXGroupSeq", 3);
        text.setJMSType("order");
        for (Message message : List.of(text, client.message(null), bytes, Bodies.typedMap(session), stream,
                session.createObjectMessage(17L), session.createMessage())) {
            client.send(session.createQueue(away), message);
        }

        MessageConsumer back = client.consumer(session.createQueue(away + ".back"));
        Message first = next(back);
        same(List.of(Bodies.AWKWARD, "order"), List.of(text(first), first.getJMSType()));
        same("customer 7", first.getStringProperty("JMSXGroupID"));
        same(List.of(3, text.getJMSTimestamp()), List.of(first.getIntProperty("JMSXGroupSeq"), first.getJMSTimestamp()));
        same(null, text(next(back)));
        same(3L, ((BytesMessage) next(back)).getBodyLength());
        Bodies.checkTypedMap(next(back));
        StreamMessage entries = (StreamMessage) next(back);
        for (Object value : Bodies.entries().values()) same(value, entries.readObject());
        same(17L, ((ObjectMessage) next(back)).getObject());
        same(session.createMessage().getClass(), next(back).getClass());
    }

    public void aCompressedRequestIsAnsweredByItsId() throws Exception {
        Client client = connect("jms.useCompression=true");
        String away = Scenarios.ask("queue");
        Queue answers = client.session.createQueue(away + ".back");
        MapMessage request = client.session.createMapMessage();
        request.setShort("count", (short) 3);
        request.setJMSReplyTo(answers);
        client.send(client.session.createQueue(away), request);

        String selector = "JMSCorrelationID = '" + request.getJMSMessageID() + "'";
        same(6L, ((MapMessage) next(client.session.createConsumer(answers, selector))).getObject("twice"));
    }

    public void sendsABlobAndAText() throws Exception {
        Client client = connect();
        Queue away = client.session.createQueue(Scenarios.ask("queue"));
        client.send(away, ((ActiveMQSession) client.session).createBlobMessage(new URL("file:/scans/7.pdf")));
        client.send(away, "after");
    }

    public void aRequestFromBatonHasItsProducersId() throws Exception {
        Client client = connect();
        same("ID:order-7", next(client.consumer(client.session.createQueue(Scenarios.ask("queue")))).getJMSMessageID());
    }
}
