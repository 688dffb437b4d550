// ActiveMQ's client as one of the programs of programs.py. Its `failover:` URL has every node, so the client itself
// reconnects, and repeats what was under way.

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Collectors;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

public class JmsClient {
    static final BlockingQueue<String[]> ORDERS = new LinkedBlockingQueue<>();

    interface Work {
        void run() throws JMSException;
    }

    public static void main(String[] arguments) throws Exception {
        Thread reader = new Thread(() -> {
            new BufferedReader(new InputStreamReader(System.in)).lines().forEach(line -> ORDERS.add(line.split("\t")));
            Runtime.getRuntime().halt(0);
        });
        reader.start();
        // It leaves a frozen node within seconds, and no task is poison to it, however often that is rolled back.
        String patience = "wireFormat.maxInactivityDuration=3000&wireFormat.maxInactivityDurationInitalDelay=3000";
        String nodes = Arrays.stream(arguments)
                .skip(1)
                .map(port -> "tcp://127.0.0.1:" + port + "?" + patience)
                .collect(Collectors.joining(","));
        var factory = new ActiveMQConnectionFactory("failover:(" + nodes + ")?maxReconnectDelay=500");
        factory.getRedeliveryPolicy().setMaximumRedeliveries(-1);
        factory.getRedeliveryPolicy().setInitialRedeliveryDelay(0);
        factory.getRedeliveryPolicy().setRedeliveryDelay(0);
        try {
            Connection connection = factory.createConnection();
            connection.start();
            if (arguments[0].equals("send")) send(connection);
            else work(connection.createSession(true, Session.SESSION_TRANSACTED));
        } catch (JMSException lost) {
            Runtime.getRuntime().halt(0);
        } catch (RuntimeException unexpected) {
            unexpected.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    static void send(Connection connection) throws JMSException, InterruptedException {
        Session plain = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        Session transacted = connection.createSession(true, Session.SESSION_TRANSACTED);
        MessageProducer single = plain.createProducer(null), together = transacted.createProducer(null);
        while (true) {
            String[] order = ORDERS.take();
            MessageProducer producer = order[0].equals("SEND") ? single : together;
            Work sends = () -> {
                for (int at = 2; at < order.length; at++) {
                    producer.send(plain.createQueue(order[1]), plain.createTextMessage(order[at]));
                }
            };
            if (producer == single) sends.run();
            System.out.println(producer == single || commits(transacted, order[0], sends) ? order.length - 2 : 0);
        }
    }

    static void work(Session session) throws JMSException, InterruptedException {
        MessageConsumer tasks = session.createConsumer(session.createQueue("tasks"));
        MessageProducer producer = session.createProducer(null);
        while (true) {
            TextMessage task = (TextMessage) tasks.receive();
            System.out.println(task.getText());
            String[] order = ORDERS.take();
            Work answers = () -> {
                producer.send(task.getJMSReplyTo(), session.createTextMessage(order[1]));
                producer.send(session.createQueue("results"), session.createTextMessage(order[2]));
            };
            System.out.println(commits(session, order[0], answers) ? 1 : 0);
        }
    }

    /** The client also says "rolled back" of a commit whose answer it has lost, so that proves nothing. */
    static boolean commits(Session session, String ending, Work work) throws JMSException {
        work.run();
        if (ending.equals("ABORT")) {
            session.rollback();
            return false;
        }
        try {
            session.commit();
            return true;
        } catch (TransactionRolledBackException inDoubt) {
            return false;
        }
    }
}
