// A started connection with one session, and the scenario's own queue and topic.

import javax.jms.*;

class Client {
    final Connection connection;
    final Session session;
    final Queue queue;
    final Topic topic;
    private MessageProducer producer;

    Client(Connection connection, int mode, String name) throws JMSException {
        this.connection = connection;
        connection.start();
        session = connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
        queue = session.createQueue(name);
        topic = session.createTopic(name);
    }

    MessageProducer producer() throws JMSException {
        if (producer == null) producer = session.createProducer(null);
        return producer;
    }

    MessageConsumer consumer(Destination destination) throws JMSException {
        return session.createConsumer(destination);
    }

    /** `properties` are names and values in turn. */
    TextMessage message(String text, Object... properties) throws JMSException {
        TextMessage message = session.createTextMessage(text);
        for (int at = 0; at < properties.length; at += 2) {
            message.setObjectProperty((String) properties[at], properties[at + 1]);
        }
        return message;
    }

    void send(Destination destination, Message message) throws JMSException {
        producer().send(destination, message);
    }

    void send(Destination destination, String... texts) throws JMSException {
        for (String text : texts) send(destination, message(text));
    }

    void fill(String... texts) throws JMSException {
        send(queue, texts);
    }

    void close() throws JMSException {
        connection.close();
    }
}
