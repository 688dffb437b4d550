// What every scenario has: names of its own, connections that end with it, and checks. Each public method of a
// subclass is a scenario. The client comes from JNDI, so `-Djava.naming.factory.initial` can name another.

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Hashtable;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import javax.jms.*;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NamingException;

abstract class Scenario implements AutoCloseable {
    static final long PATIENCE_MS = 30_000;
    static final String END = "the end";

    final String name = "n" + UUID.randomUUID().toString().replace("-", "");
    List<String> urls;
    private boolean isActiveMq;
    private int factories;
    private final List<Connection> connections = new ArrayList<>();

    interface Action {
        void run() throws Exception;
    }

    void prepare(String broker, List<String> urls) {
        this.isActiveMq = broker.equals("activemq");
        this.urls = urls;
    }

    /** Declares a difference between the brokers. docs/reference/jms.md lists each. */
    <T> T differs(T onBaton, T onActiveMq) {
        return isActiveMq ? onActiveMq : onBaton;
    }

    /** Given several nodes, each factory is for the next in turn. The options are those of the client's URL. */
    ConnectionFactory factory(String... options) throws NamingException {
        return factoryAt(urls.get(factories++ % urls.size()), options);
    }

    static ConnectionFactory factoryAt(String url, String... options) throws NamingException {
        String activeMq = "org.apache.activemq.jndi.ActiveMQInitialContextFactory";
        Hashtable<String, String> settings = new Hashtable<>();
        settings.put(Context.INITIAL_CONTEXT_FACTORY, System.getProperty(Context.INITIAL_CONTEXT_FACTORY, activeMq));
        settings.put(Context.PROVIDER_URL, options.length == 0 ? url : url + "?" + String.join("&", options));
        return (ConnectionFactory) new InitialContext(settings).lookup("ConnectionFactory");
    }

    <C extends Connection> C closedAtTheEnd(C connection) {
        connections.add(connection);
        return connection;
    }

    Client connect(String... options) throws Exception {
        return connect(Session.AUTO_ACKNOWLEDGE, options);
    }

    Client connect(int mode, String... options) throws Exception {
        return new Client(closedAtTheEnd(factory(options).createConnection()), mode, name);
    }

    /** Takes all that the scenario's queue has. Those who held its messages must have closed their connections. */
    List<String> leftInQueue() throws Exception {
        return leftIn(name);
    }

    List<String> leftIn(String queueName) throws Exception {
        Client client = connect();
        Queue queue = client.session.createQueue(queueName);
        client.send(queue, END);
        List<String> left = untilEnd(client.consumer(queue));
        client.close();
        return left;
    }

    static Message next(MessageConsumer consumer) throws JMSException {
        return Objects.requireNonNull(consumer.receive(PATIENCE_MS), "no message came");
    }

    static <T> T next(BlockingQueue<T> heard) throws InterruptedException {
        return Objects.requireNonNull(heard.poll(PATIENCE_MS, TimeUnit.MILLISECONDS), "nothing was heard");
    }

    static String text(Message message) throws JMSException {
        return ((TextMessage) message).getText();
    }

    static List<String> take(MessageConsumer consumer, int count) throws JMSException {
        List<String> texts = new ArrayList<>();
        while (texts.size() < count) texts.add(text(next(consumer)));
        return texts;
    }

    /** A last message shows that no other is coming, which no wait could. */
    static List<String> untilEnd(MessageConsumer consumer) throws JMSException {
        List<String> texts = new ArrayList<>();
        for (String text; !(text = text(next(consumer))).equals(END); ) texts.add(text);
        return texts;
    }

    /** As in "a, delivery 2, redelivered". */
    static String delivery(Message message) throws JMSException {
        int count = message.getIntProperty("JMSXDeliveryCount");
        return text(message) + ", delivery " + count + (message.getJMSRedelivered() ? ", redelivered" : "");
    }

    static String[] numbers(int count) {
        return IntStream.range(0, count).mapToObj(String::valueOf).toArray(String[]::new);
    }

    static void check(boolean holds, String claim) {
        if (!holds) throw new AssertionError("it is not true that " + claim);
    }

    /** A Short is not the same as an Integer. */
    static void same(Object expected, Object found) {
        if (!Objects.deepEquals(expected, found)) {
            throw new AssertionError("expected " + shown(expected) + ", and found " + shown(found));
        }
    }

    private static String shown(Object value) {
        String text = Arrays.deepToString(new Object[] {value});
        return text.substring(0, Math.min(text.length(), 2000)) + (value == null ? "" : " of " + value.getClass());
    }

    /** Gives the refusal's message. */
    static String refused(Class<? extends Exception> kind, Action action) throws Exception {
        try {
            action.run();
        } catch (Exception refusal) {
            if (!kind.isInstance(refusal)) throw new AssertionError("expected " + kind, refusal);
            return refusal.getMessage();
        }
        throw new AssertionError("expected " + kind + ", and nothing was thrown");
    }

    static boolean succeeds(Action action) throws Exception {
        try {
            action.run();
            return true;
        } catch (JMSException refusal) {
            return false;
        }
    }

    static void eventually(String claim, Callable<Boolean> holds) throws Exception {
        for (long deadline = System.currentTimeMillis() + PATIENCE_MS; !holds.call(); Thread.sleep(20)) {
            check(System.currentTimeMillis() < deadline, claim);
        }
    }

    @Override
    public void close() {
        for (Connection connection : connections) {
            try {
                connection.close();
            } catch (JMSException lost) {
                // A scenario may leave a connection that was refused or whose node is dead.
            }
        }
    }
}
