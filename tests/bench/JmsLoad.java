// One JMS load generator for every broker, on ActiveMQ's client with its defaults. Messages are persistent and 1 KB.
// Every producer and consumer has a connection of its own. The rate is of messages both confirmed and consumed.
//
//   URL WARMUP SECONDS PRODUCERS BATCH SUBSCRIBERS
//
// With a BATCH above 1, both sides commit after that many. With 0 SUBSCRIBERS, one consumer reads a queue.

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

public class JmsLoad {
    static final String BODY = "m".repeat(1024);

    interface Step {
        void take() throws JMSException;
    }

    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ActiveMQConnectionFactory(arguments[0]);
        int[] numbers = List.of(arguments).stream().skip(1).mapToInt(Integer::parseInt).toArray();
        int warmup = numbers[0], seconds = numbers[1], producers = numbers[2], batch = numbers[3];
        int subscribers = numbers[4];
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> fail(failure));

        // One for each consumer, and one for all the producers.
        List<AtomicLong> counts = new ArrayList<>();
        for (int number = 0; number < Math.max(subscribers, 1); number++) {
            Session session = session(factory, "consumer-" + number, batch);
            MessageConsumer consumer = subscribers == 0
                    ? session.createConsumer(session.createQueue("bench"))
                    : session.createDurableSubscriber(session.createTopic("bench"), "all");
            counts.add(new AtomicLong());
            repeat(session, batch, counts.get(number), () -> {
                if (!BODY.equals(((TextMessage) consumer.receive()).getText())) throw new JMSException("a wrong body");
            });
        }
        AtomicLong confirmed = new AtomicLong();
        counts.add(confirmed);
        for (int number = 0; number < producers; number++) {
            Session session = session(factory, "producer-" + number, batch);
            Destination destination = subscribers == 0 ? session.createQueue("bench") : session.createTopic("bench");
            MessageProducer producer = session.createProducer(destination);
            repeat(session, batch, confirmed, () -> producer.send(session.createTextMessage(BODY)));
        }

        Thread.sleep(1000L * warmup);
        long[] before = counts.stream().mapToLong(AtomicLong::get).toArray();
        long began = System.nanoTime();
        Thread.sleep(1000L * seconds);
        long least = Long.MAX_VALUE;
        for (int at = 0; at < before.length; at++) least = Math.min(least, counts.get(at).get() - before[at]);
        System.out.println("{\"perSecond\": " + least * 1e9 / (System.nanoTime() - began) + "}");
        Runtime.getRuntime().halt(0);
    }

    static Session session(ConnectionFactory factory, String clientId, int batch) throws JMSException {
        Connection connection = factory.createConnection();
        connection.setClientID(clientId);
        connection.setExceptionListener(JmsLoad::fail);
        connection.start();
        return connection.createSession(batch > 1, Session.AUTO_ACKNOWLEDGE);
    }

    static void repeat(Session session, int batch, AtomicLong count, Step step) {
        new Thread(() -> {
            try {
                while (true) {
                    for (int done = 0; done < batch; done++) step.take();
                    if (batch > 1) session.commit();
                    count.addAndGet(batch);
                }
            } catch (JMSException failure) {
                fail(failure);
            }
        }).start();
    }

    static void fail(Throwable failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
