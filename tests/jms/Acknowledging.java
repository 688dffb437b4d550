// When a message is gone and when it comes again, in each mode of a session.

import static javax.jms.Session.CLIENT_ACKNOWLEDGE;
import static javax.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static javax.jms.Session.SESSION_TRANSACTED;

import java.util.List;
import javax.jms.*;

public class Acknowledging extends Scenario {
    public void whatWasReceivedIsGoneAndWhatWasOnlyPrefetchedIsAsNew() throws Exception {
        Client client = connect();
        client.fill("a", "b", "c");
        same(List.of("a", "b"), take(client.consumer(client.queue), 2));
        client.close();
        same("c, delivery 1", delivery(next(connect().consumer(client.queue))));
    }

    public void lazyAcknowledgementsAreAllMadeByTheClose() throws Exception {
        Client client = connect(DUPS_OK_ACKNOWLEDGE, "jms.prefetchPolicy.all=10");
        client.fill(numbers(33));
        same(List.of(numbers(33)), take(client.consumer(client.queue), 33));
        client.close();
        same(List.of(), leftInQueue());
    }

    public void aClientsAcknowledgementCoversAllThatItsSessionHasReceived() throws Exception {
        Client client = connect(CLIENT_ACKNOWLEDGE);
        Queue other = client.session.createQueue(name + ".other");
        client.send(other, "x");
        client.fill("a", "b", "c");
        next(client.consumer(other));
        MessageConsumer consumer = client.consumer(client.queue);
        Message first = next(consumer);
        next(consumer);
        first.acknowledge();
        next(consumer);
        client.close();
        same(List.of("c"), leftInQueue());
        same(List.of(), leftIn(other.getQueueName()));
    }

    public void aMessageThatIsNotAcknowledgedComesAgainAndIsCounted() throws Exception {
        connect().fill("a");
        for (String expected : List.of("a, delivery 1", "a, delivery 2, redelivered", "a, delivery 3, redelivered")) {
            Client client = connect(CLIENT_ACKNOWLEDGE);
            same(expected, delivery(next(client.consumer(client.queue))));
            client.close();
        }
    }

    public void aClientMayReceiveMoreThanItsPrefetchBeforeItAcknowledges() throws Exception {
        Client client = connect(CLIENT_ACKNOWLEDGE, "jms.prefetchPolicy.all=4");
        client.fill(numbers(30));
        MessageConsumer consumer = client.consumer(client.queue);
        same(List.of(numbers(29)), take(consumer, 29));
        next(consumer).acknowledge();
        client.close();
        same(List.of(), leftInQueue());
    }

    public void recoverStartsAgainAfterTheLastAcknowledgement() throws Exception {
        Client client = connect(CLIENT_ACKNOWLEDGE);
        client.fill("a", "b", "c");
        MessageConsumer consumer = client.consumer(client.queue);
        next(consumer).acknowledge();
        next(consumer);
        client.session.recover();
        same("b, delivery 2, redelivered", delivery(next(consumer)));
        Message last = next(consumer);
        same("c", text(last));
        last.acknowledge();
        client.close();
        same(List.of(), leftInQueue());
    }

    public void aTransactionsSendsAppearAtItsCommitAndNotAfterARollback() throws Exception {
        Client client = connect(SESSION_TRANSACTED);
        client.fill("discarded");
        client.session.rollback();
        client.fill("a", "b");
        same(List.of(), leftInQueue());
        client.session.commit();
        client.fill("never committed");
        client.close();
        same(List.of("a", "b"), leftInQueue());
    }

    public void aRollbackDeliversAgainInOrderAndACommitConsumes() throws Exception {
        connect().fill("a", "b", "c");
        Client client = connect(SESSION_TRANSACTED);
        MessageConsumer consumer = client.consumer(client.queue);
        take(consumer, 2);
        client.session.rollback();
        same("a, delivery 2, redelivered", delivery(next(consumer)));
        same("b, delivery 2, redelivered", delivery(next(consumer)));
        client.session.commit();
        client.close();
        same(List.of("c"), leftInQueue());
    }

    public void aReceiveAndASendTakeEffectTogetherOrNotAtAll() throws Exception {
        connect().fill("a", "b");
        Client client = connect(SESSION_TRANSACTED);
        Queue results = client.session.createQueue(name + ".results");
        MessageConsumer consumer = client.consumer(client.queue);
        client.send(results, text(next(consumer)) + " is done");
        client.session.commit();
        client.send(results, text(next(consumer)) + " is done");
        client.close();
        same(List.of("a is done"), leftIn(results.getQueueName()));
        same("b, delivery 2, redelivered", delivery(next(connect().consumer(client.queue))));
    }

    public void aTransactionMayReceiveMoreThanThePrefetchAndOutliveItsConsumer() throws Exception {
        connect().fill(numbers(30));
        Client client = connect(SESSION_TRANSACTED, "jms.prefetchPolicy.all=4");
        MessageConsumer consumer = client.consumer(client.queue);
        same(List.of(numbers(29)), take(consumer, 29));
        consumer.close();
        client.session.commit();
        client.close();
        same(List.of("29"), leftInQueue());
    }

    public void twoSessionsOfAConnectionHaveATransactionEach() throws Exception {
        Client one = connect(SESSION_TRANSACTED);
        Client other = new Client(one.connection, SESSION_TRANSACTED, name);
        one.fill("discarded");
        other.fill("kept");
        one.session.rollback();
        other.session.commit();
        same(List.of("kept"), leftInQueue());
    }
}
