// A Java program beside Baton's processes and HTTP clients. test_processes.py has the other side of each.

import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import javax.jms.*;

public class WithProcesses extends Scenario {
    public void asksByMessageId() throws Exception {
        Client client = connect();
        for (Queue answers : List.of(client.session.createQueue("answers"), client.session.createTemporaryQueue())) {
            List<Message> requests = List.of(client.message("{\"total\": 1}"), client.message("{\"total\": 2}"));
            for (Message request : requests) {
                request.setJMSReplyTo(answers);
                client.send(client.session.createQueue("quotes"), request);
            }
            for (int total = 2; total > 0; total--) {
                String selector = "JMSCorrelationID = '" + requests.get(total - 1).getJMSMessageID() + "'";
                same("" + 10 * total, text(next(client.session.createConsumer(answers, selector))));
            }
        }
    }

    public void answersAProcess() throws Exception {
        Client client = connect(Session.SESSION_TRANSACTED);
        Message request = next(client.consumer(client.session.createQueue("ratings")));
        Message answer = client.message("rated " + text(request));
        answer.setJMSCorrelationID(request.getJMSMessageID());
        client.send(request.getJMSReplyTo(), answer);
        client.session.commit();
    }

    public void sendsAMapAndAStreamAndGetsAMap() throws Exception {
        Client client = connect();
        Queue orders = client.session.createQueue("orders");
        MapMessage map = client.session.createMapMessage();
        map.setString("item", "pear \ud83c\udf50");
        map.setShort("count", (short) 3);
        map.setFloatProperty("rate", 0.1f);
        client.send(orders, map);
        StreamMessage stream = client.session.createStreamMessage();
        stream.writeString("fig");
        stream.writeLong(2);
        client.send(orders, stream);

        MapMessage invoice = (MapMessage) next(client.consumer(client.session.createQueue("invoices")));
        same(Map.of("count", 3), Map.of("count", invoice.getInt("count")));
        same(0.1f, invoice.getObjectProperty("rate"));
    }

    public void getsWhatHttpAndStompSent() throws Exception {
        Client client = connect();
        MessageConsumer consumer = client.consumer(client.session.createQueue("orders"));
        Message byHttp = next(consumer);
        same(List.of("\u00e9\ud83d\ude80", "c-1"), List.of(text(byHttp), byHttp.getJMSCorrelationID()));
        check(byHttp.getJMSMessageID().startsWith("ID:"), "its id has the form that JMS asks for");
        BytesMessage byStomp = (BytesMessage) next(consumer);
        same(List.of((short) 255, 7), List.of(byStomp.readShort(), byStomp.getIntProperty("count")));
    }

    public void listens() throws Exception {
        Client client = connect();
        client.consumer(client.session.createQueue("orders"));
        Scenarios.ask("send");
    }

    public void sendsToAFullQueue() throws Exception {
        Client producer = connect("jms.useAsyncSend=true", "jms.producerWindowSize=4096");
        Queue narrow = producer.session.createQueue("narrow");
        MessageProducer windowed = producer.session.createProducer(narrow);
        BlockingQueue<String> sent = new LinkedBlockingQueue<>();
        CompletableFuture<Void> sending = CompletableFuture.runAsync(() -> {
            try {
                for (String text : numbers(40)) {
                    windowed.send(producer.message(text));
                    sent.add(text);
                }
            } catch (JMSException refusal) {
                throw new AssertionError(refusal);
            }
        });
        Scenarios.ask("wait_until_full");
        // Another session of the same connection is not held up, and can make room.
        Client consumer = new Client(producer.connection, Session.AUTO_ACKNOWLEDGE, name);
        consumer.fill("passes");
        check(sent.size() < 20, "the producer waits, but it has sent " + sent.size());
        same(List.of(numbers(40)), take(consumer.consumer(narrow), 40));
        sending.get();
    }
}
