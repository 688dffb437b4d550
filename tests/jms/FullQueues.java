// A session whose sends meet the queue `full`, which has room for one message.

import java.net.Socket;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.transport.Transport;

public class FullQueues extends Scenario {
    public void aSubscriberMayCloseWhileItsAcknowledgementWaitsBehindASend() throws Exception {
        Client client = connect("jms.useAsyncSend=true");
        Queue full = client.session.createQueue("full");
        MessageConsumer subscriber = client.consumer(client.topic);
        connect().send(client.topic, "news");
        client.send(full, "a", "b");
        next(subscriber);
        subscriber.close();
        // It is answered only after the subscriber has ended.
        client.session.createTemporaryQueue();
        same(List.of("a", "b"), take(connect().consumer(full), 2));
        client.fill("c");
        same("c", text(next(client.consumer(client.queue))));
    }

    public void aCommitThatNeverFitsIsOneRollback() throws Exception {
        connect().fill("order");
        Client client = connect(Session.SESSION_TRANSACTED, "jms.redeliveryPolicy.initialRedeliveryDelay=0");
        MessageConsumer consumer = client.consumer(client.queue);
        next(consumer);
        client.send(client.session.createQueue("full"), "a", "b");
        String cause = refused(TransactionRolledBackException.class, client.session::commit);
        check(cause.contains("maxDepth"), "it names the cause: " + cause);
        same("order, delivery 2, redelivered", delivery(next(consumer)));
        client.session.commit();
        client.close();
        same(List.of(), leftInQueue());
    }

    public void aCommitThatWaitsWhenTheSocketBreaksIsRolledBackAsItsClientReports() throws Exception {
        Client other = connect();
        Queue full = other.session.createQueue("full");
        other.send(full, "in the way");
        Connection connection = closedAtTheEnd(factoryAt("failover:(" + urls.get(0) + ")").createConnection());
        Client client = new Client(connection, Session.SESSION_TRANSACTED, "full");
        client.fill("rolled back");
        Transport transport = ((ActiveMQConnection) connection).getTransport();
        CompletableFuture<String> refusal = new CompletableFuture<>();
        Thread committer = new Thread(() -> {
            try {
                refusal.complete(refused(TransactionRolledBackException.class, client.session::commit));
            } catch (Throwable failure) {
                refusal.completeExceptionally(failure);
            }
        });
        committer.start();
        eventually("the commit awaits its answer", () -> committer.getState() == Thread.State.WAITING);
        transport.narrow(Socket.class).close();
        refusal.get(PATIENCE_MS, TimeUnit.MILLISECONDS);
        // The client id is free again only once the broker is done with the last socket.
        client.session.createTemporaryQueue();
        MessageConsumer consumer = other.consumer(full);
        same("in the way", text(next(consumer)));
        other.send(full, END);
        same(List.of(), untilEnd(consumer));
    }
}
