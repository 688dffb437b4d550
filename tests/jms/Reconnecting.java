// A `failover:` client whose socket breaks again and again, at any point of its work.

import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;

public class Reconnecting extends Scenario {
    private static final int COUNT = 120;
    private final Random dice = new Random();

    private Client failover(int mode, String options) throws Exception {
        String url = "failover:(" + urls.get(0) + ")?initialReconnectDelay=1&" + options;
        return new Client(closedAtTheEnd(factoryAt(url).createConnection()), mode, name);
    }

    /** Now and then, and a moment later, so that it meets a command under way. */
    private void cutSometimes(Client client, int oneIn) {
        Socket socket = ((ActiveMQConnection) client.connection).getTransport().narrow(Socket.class);
        if (socket == null || dice.nextInt(oneIn) != 0) return;
        CompletableFuture.delayedExecutor(dice.nextInt(3000), TimeUnit.MICROSECONDS).execute(() -> {
            try {
                socket.close();
            } catch (java.io.IOException closed) {
                // It was closed already.
            }
        });
    }

    private static List<String> sorted(List<String> texts) {
        return texts.stream().map(Integer::valueOf).sorted().map(String::valueOf).toList();
    }

    public void eachSendIsTakenOnce() throws Exception {
        Client client = failover(Session.AUTO_ACKNOWLEDGE, "");
        for (String text : numbers(COUNT)) {
            cutSometimes(client, 15);
            client.fill(text);
        }
        same(List.of(numbers(COUNT)), leftInQueue());
    }

    public void transactionsMoveEachMessageOnce() throws Exception {
        Client observer = connect();
        observer.fill(numbers(COUNT));
        Queue done = observer.session.createQueue(name + ".done");
        MessageConsumer results = observer.consumer(done);
        String policy = "jms.redeliveryPolicy.";
        String atOnce = policy + "initialRedeliveryDelay=0&" + policy + "redeliveryDelay=0";
        Client client = failover(Session.SESSION_TRANSACTED, policy + "maximumRedeliveries=-1&" + atOnce);
        MessageConsumer consumer = client.consumer(client.queue);
        List<String> moved = new ArrayList<>();
        for (long deadline = System.currentTimeMillis() + 4 * PATIENCE_MS; moved.size() < COUNT; ) {
            check(System.currentTimeMillis() < deadline, "all are moved, and not only " + moved);
            Message message;
            for (int taken = 0; taken < 3 && (message = consumer.receive(20)) != null; taken++) {
                String text = text(message);
                // The client may have marked the transaction for rollback, and then its commit fails too.
                succeeds(() -> client.send(done, text));
                cutSometimes(client, 15);
            }
            succeeds(client.session::commit);
            while ((message = results.receiveNoWait()) != null) moved.add(text(message));
        }
        succeeds(client::close);
        observer.send(done, END);
        moved.addAll(untilEnd(results));
        same(List.of(numbers(COUNT)), sorted(moved));
        same(List.of(), leftInQueue());
    }

    public void aConsumerThatAcknowledgesByItselfMissesNothing() throws Exception {
        connect().fill(numbers(COUNT));
        Client client = failover(Session.AUTO_ACKNOWLEDGE, "jms.prefetchPolicy.all=10");
        MessageConsumer consumer = client.consumer(client.queue);
        Set<String> texts = new TreeSet<>();
        while (texts.size() < COUNT) {
            texts.add(text(next(consumer)));
            cutSometimes(client, 15);
        }
    }

    public void aMessageWhoseAcknowledgementWasLostIsNeitherRepeatedNorADeadLetter() throws Exception {
        Client producer = connect();
        producer.fill("a");
        // It acknowledges seldom, and forgets what it has yet to acknowledge when it reconnects.
        String seldom = "jms.optimizeAcknowledge=true&jms.optimizeAcknowledgeTimeOut=0";
        Client client = failover(Session.AUTO_ACKNOWLEDGE, seldom);
        MessageConsumer consumer = client.consumer(client.queue);
        same("a", text(next(consumer)));
        ((ActiveMQConnection) client.connection).getTransport().narrow(Socket.class).close();
        client.fill("b");
        same("b", text(next(consumer)));
        client.close();
        same(List.of(), leftInQueue());
        same(List.of(), leftIn("DLQ." + name));
    }

    public void aDuplicateThatNoAcknowledgementFollowsBecomesADeadLetter() throws Exception {
        Client producer = connect();
        producer.fill("a");
        String seldom = "jms.optimizeAcknowledge=true&jms.optimizeAcknowledgeTimeOut=0";
        Client client = failover(Session.AUTO_ACKNOWLEDGE, seldom);
        MessageConsumer consumer = client.consumer(client.queue);
        same("a", text(next(consumer)));
        ((ActiveMQConnection) client.connection).getTransport().narrow(Socket.class).close();
        Message letter = next(producer.consumer(producer.session.createQueue("DLQ." + name)));
        same("a", text(letter));
        check(letter.getStringProperty("deadLetterReason").contains("duplicate"), "it says why");
        producer.fill("b");
        same("b", text(next(consumer)));
        client.close();
        same(List.of(), leftInQueue());
    }
}
