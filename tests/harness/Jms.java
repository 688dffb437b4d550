// A JMS client of ActiveMQ, for the kinds of message that STOMP cannot make or show.
//
//   URL send QUEUE KIND...   sends one message of each kind, with the property `kind`
//   URL browse QUEUE         prints each message's `kind` and content

import java.util.Enumeration;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

public class Jms {
    public static void main(String[] arguments) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory(arguments[0]).createConnection();
        try {
            connection.start();
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Queue queue = session.createQueue(arguments[2]);
            if (arguments[1].equals("send")) {
                MessageProducer producer = session.createProducer(queue);
                for (int at = 3; at < arguments.length; at++) {
                    Message message = make(session, arguments[at]);
                    message.setStringProperty("kind", arguments[at]);
                    producer.send(message);
                }
            } else {
                for (Enumeration<?> all = session.createBrowser(queue).getEnumeration(); all.hasMoreElements(); ) {
                    Message message = (Message) all.nextElement();
                    System.out.println(message.getStringProperty("kind") + " " + content(message));
                }
            }
        } finally {
            connection.close();
        }
    }

    static Message make(Session session, String kind) throws JMSException {
        switch (kind) {
            case "map":
                MapMessage map = session.createMapMessage();
                map.setString("order", "A-17");
                return map;
            case "stream":
                StreamMessage stream = session.createStreamMessage();
                stream.writeString("A-17");
                return stream;
            case "object":
                return session.createObjectMessage("A-17");
            case "unicode":
                return session.createTextMessage("A\0\u00e9\ud83d\ude80");
            default:
                return session.createTextMessage("A-17");
        }
    }

    static Object content(Message message) throws JMSException {
        if (message instanceof MapMessage) return ((MapMessage) message).getString("order");
        if (message instanceof StreamMessage) return ((StreamMessage) message).readString();
        if (message instanceof ObjectMessage) return ((ObjectMessage) message).getObject();
        return message instanceof TextMessage ? ((TextMessage) message).getText() : "";
    }
}
