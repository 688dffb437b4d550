// Spring's JmsTemplate and DefaultMessageListenerContainer, set up as an application would.

import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Consumer;
import javax.jms.*;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;
import org.springframework.jms.listener.adapter.MessageListenerAdapter;

public class Spring extends Scenario {
    private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();

    private JmsTemplate template(ConnectionFactory factory) {
        JmsTemplate template = new JmsTemplate(factory);
        template.setDefaultDestinationName(name);
        template.setReceiveTimeout(PATIENCE_MS);
        return template;
    }

    private void whileListening(Object listener, Consumer<DefaultMessageListenerContainer> settings, Action action)
            throws Exception {
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(factory());
        container.setDestinationName(name);
        container.setMessageListener(listener);
        container.setReceiveTimeout(100);
        container.setErrorHandler(error -> heard.add("failed"));
        settings.accept(container);
        container.afterPropertiesSet();
        container.start();
        try {
            eventually("the container listens", container::isRegisteredWithDestination);
            action.run();
        } finally {
            container.shutdown();
        }
    }

    public void aTemplateSendsAndReceivesOnANewConnectionEachTime() throws Exception {
        JmsTemplate template = template(factory());
        List<Object> bodies = List.of("text", Map.of("total", (short) 7), new byte[] {1, 2}, 17L);
        bodies.forEach(template::convertAndSend);
        for (Object body : bodies) same(body, template.receiveAndConvert());
        same(List.of(), leftInQueue());
    }

    public void aTransactedListenerThatFailsGetsItsMessageAgainAndItsSendsAreUndone() throws Exception {
        SessionAwareMessageListener<TextMessage> listener = (message, session) -> {
            session.createProducer(session.createQueue(name + ".done")).send(session.createTextMessage(text(message)));
            heard.add(delivery(message));
            if (text(message).equals("b") && !message.getJMSRedelivered()) throw new JMSException("not yet");
        };
        whileListening(listener, container -> container.setSessionTransacted(true), () -> {
            List.of("a", "b", "c").forEach(template(factory())::convertAndSend);
            for (String expected : List.of("a, delivery 1", "b, delivery 1", "failed")) same(expected, next(heard));
            for (String expected : List.of("b, delivery 2, redelivered", "c, delivery 1")) same(expected, next(heard));
            Client client = connect();
            same(List.of("a", "b", "c"), take(client.consumer(client.session.createQueue(name + ".done")), 3));
            client.close();
        });
        same(List.of(), leftIn(name + ".done"));
        same(List.of(), leftInQueue());
    }

    public static class Shouter {
        public String handleMessage(String text) {
            return text.toUpperCase();
        }
    }

    public void concurrentListenersAnswerACachingTemplate() throws Exception {
        CachingConnectionFactory cached = new CachingConnectionFactory(factory());
        whileListening(new MessageListenerAdapter(new Shouter()), container -> container.setConcurrency("3-3"), () -> {
            for (String number : numbers(10)) {
                Message reply = template(cached).sendAndReceive(session -> session.createTextMessage("a" + number));
                same("A" + number, text(reply));
            }
        });
        cached.destroy();
    }

    public void aDurableListenerCatchesUpAfterARestart() throws Exception {
        SessionAwareMessageListener<TextMessage> listener = (message, session) -> heard.add(text(message));
        Consumer<DefaultMessageListenerContainer> durable = container -> {
            container.setPubSubDomain(true);
            container.setClientId(name);
            container.setDurableSubscriptionName("prices");
        };
        JmsTemplate template = template(factory());
        template.setPubSubDomain(true);
        whileListening(listener, durable, () -> {
            template.convertAndSend("a");
            same("a", next(heard));
        });
        template.convertAndSend("b");
        whileListening(listener, durable, () -> same("b", next(heard)));
    }
}
