// Subscribers, durable subscriptions and client ids.

import java.util.List;
import javax.jms.*;

public class Topics extends Scenario {
    private Client as(String clientId, int mode) throws Exception {
        Connection connection = closedAtTheEnd(factory().createConnection());
        connection.setClientID(name + clientId);
        return new Client(connection, mode, name);
    }

    private Client as(String clientId) throws Exception {
        return as(clientId, Session.AUTO_ACKNOWLEDGE);
    }

    public void eachSubscriberGetsWhatIsPublishedWhileItListens() throws Exception {
        Client publisher = connect();
        publisher.send(publisher.topic, "unheard");
        MessageConsumer early = connect().consumer(publisher.topic);
        publisher.send(publisher.topic, "a");
        MessageConsumer late = connect().consumer(publisher.topic);
        publisher.send(publisher.topic, "b", END);
        same(List.of("a", "b"), untilEnd(early));
        same(List.of("b"), untilEnd(late));
    }

    public void wildcardsMatchOneLevelOrAllThatFollow() throws Exception {
        Client client = connect();
        MessageConsumer one = client.consumer(client.session.createTopic(name + ".*.fruit"));
        MessageConsumer all = client.consumer(client.session.createTopic(name + ".eu.>"));
        Client publisher = connect();
        for (String levels : List.of("eu.fruit", "us.fruit", "eu.fruit.red", "us.fish")) {
            publisher.send(publisher.session.createTopic(name + "." + levels), levels);
        }
        publisher.send(publisher.session.createTopic(name + ".eu.fruit"), END);
        Message first = next(one);
        same(name + ".eu.fruit", ((Topic) first.getJMSDestination()).getTopicName());
        same(List.of("us.fruit"), untilEnd(one));
        same(List.of("eu.fruit", "eu.fruit.red"), untilEnd(all));
    }

    public void noLocalLeavesOutWhatItsOwnConnectionPublishes() throws Exception {
        Client client = as("a");
        MessageConsumer plain = client.session.createConsumer(client.topic, null, true);
        MessageConsumer durable = client.session.createDurableSubscriber(client.topic, "prices", null, true);
        MessageConsumer everything = client.consumer(client.topic);
        new Client(client.connection, Session.AUTO_ACKNOWLEDGE, name).send(client.topic, "own");
        connect().send(client.topic, "foreign", END);
        same(List.of("foreign"), untilEnd(plain));
        same(List.of("foreign"), untilEnd(durable));
        same(List.of("own", "foreign"), untilEnd(everything));
    }

    public void aDurableSubscriptionCollectsWhatItsSelectorWantsWhileItsClientIsAway() throws Exception {
        Client first = as("a", Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = first.session.createDurableSubscriber(first.topic, "eu", "region = 'eu'", false);
        first.send(first.topic, first.message("unacknowledged", "region", "eu"));
        next(consumer);
        first.close();
        Client publisher = connect();
        publisher.send(first.topic, publisher.message("unwanted", "region", "us"));
        publisher.send(first.topic, publisher.message("missed", "region", "eu"));
        connect();
        consumer = as("a").session.createDurableSubscriber(first.topic, "eu", "region = 'eu'", false);
        same("unacknowledged, delivery 2, redelivered", delivery(next(consumer)));
        Message missed = next(consumer);
        same("missed, delivery 1", delivery(missed));
        same(first.topic, missed.getJMSDestination());
    }

    public void twoClientsMayUseOneNameForTheirSubscriptions() throws Exception {
        Client one = as("a");
        MessageConsumer first = one.session.createDurableSubscriber(one.topic, "prices");
        MessageConsumer second = as("b").session.createDurableSubscriber(one.topic, "prices");
        one.send(one.topic, "a", "b", END);
        same(List.of("a", "b"), untilEnd(first));
        same(List.of("a", "b"), untilEnd(second));
    }

    public void unsubscribingDeletesTheSubscriptionWithItsMessages() throws Exception {
        Client client = as("a");
        client.session.createDurableSubscriber(client.topic, "prices").close();
        client.send(client.topic, "deleted");
        client.session.unsubscribe("prices");
        refused(InvalidDestinationException.class, () -> client.session.unsubscribe("prices"));
        client.send(client.topic, "unheard");
        MessageConsumer consumer = client.session.createDurableSubscriber(client.topic, "prices");
        client.send(client.topic, END);
        same(List.of(), untilEnd(consumer));
    }

    public void aSubscriptionWithAnotherSelectorStartsEmpty() throws Exception {
        Client client = as("a");
        client.session.createDurableSubscriber(client.topic, "prices", "total > 1", false).close();
        client.send(client.topic, client.message("old", "total", 5));
        MessageConsumer consumer = client.session.createDurableSubscriber(client.topic, "prices", "total > 2", false);
        client.send(client.topic, client.message(END, "total", 5));
        same(List.of(), untilEnd(consumer));
    }

    public void aSubscriptionInUseTakesNoSecondConsumerAndCannotBeDeleted() throws Exception {
        Client client = as("a");
        MessageConsumer consumer = client.session.createDurableSubscriber(client.topic, "prices");
        refused(JMSException.class, () -> client.session.createDurableSubscriber(client.topic, "prices"));
        refused(JMSException.class, () -> client.session.unsubscribe("prices"));
        connect().send(client.topic, "a");
        same("a", text(next(consumer)));
    }

    public void aClientIdBelongsToOneConnectionUntilItCloses() throws Exception {
        Client first = as("a");
        String cause = refused(InvalidClientIDException.class, () -> as("a"));
        check(cause.contains(name + "a"), "the refusal names the id: " + cause);
        first.close();
        connect();
        as("a").fill("connected");
        same(List.of("connected"), leftInQueue());
    }
}
