// A client with a `failover:` URL, whose first node test_failover.py kills.

import java.util.List;
import javax.jms.*;

public class Failover extends Scenario {
    public void sendsThroughTheKill() throws Exception {
        Client client = connect();
        client.send(client.session.createQueue("orders"), "before", "in doubt", "after");
    }

    public void movesMessagesInTransactionsThroughTheKill() throws Exception {
        Client client = connect(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = client.consumer(client.session.createQueue("orders"));
        Queue done = client.session.createQueue("done");
        boolean hasKilled = false;
        for (int committed = 0; committed < 3; ) {
            for (String text : take(consumer, 2)) client.send(done, text);
            if (committed == 1 && !hasKilled) {
                Scenarios.ask("kill");
                hasKilled = true;
            }
            try {
                client.session.commit();
                committed++;
            } catch (TransactionRolledBackException undone) {
                check(hasKilled, "only the kill undoes a transaction");
            }
        }
    }

    public void keepsItsClientIdSubscriptionAndTemporaryQueueThroughTheKill() throws Exception {
        Connection connection = closedAtTheEnd(factory().createConnection());
        connection.setClientID("shop");
        Client client = new Client(connection, Session.AUTO_ACKNOWLEDGE, "prices");
        MessageConsumer subscriber = client.session.createDurableSubscriber(client.topic, "all");
        TemporaryQueue answers = client.session.createTemporaryQueue();
        MessageConsumer asker = client.consumer(answers);
        Scenarios.ask("kill_and_publish");
        client.send(client.topic, END);
        same(List.of("missed"), untilEnd(subscriber));
        eventually("its queue is there again", () -> succeeds(() -> client.send(answers, "answer")));
        same("answer", text(next(asker)));
    }
}
