// A message arrives as it was sent: its body, its headers, and its properties with their types.

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import javax.jms.*;

public class Bodies extends Scenario {
    static final String AWKWARD = "A\0\u00e9\u20ac\ud83d\ude80\r\n";
    // In a property or a map, ActiveMQ's client cannot read back the NUL and the emoji that it has written.
    static final String ACCENTED = "A\u00e9\u20ac\r\n";

    /** A value of every type that a property can have, with the extremes. */
    static Map<String, Object> properties() {
        Map<String, Object> values = new LinkedHashMap<>();
        Object[] all = {
            true, false, (byte) 7, Byte.MIN_VALUE, (short) 7, Short.MIN_VALUE, 7, Integer.MIN_VALUE, 7L, Long.MAX_VALUE,
            0.1f, 7f, Float.NaN, 0.1, 7.0, -0.0, Double.NEGATIVE_INFINITY, "7", "true", "", ACCENTED,
        };
        for (Object value : all) values.put("p" + values.size(), value);
        return values;
    }

    /** A map or a stream can hold a few more. */
    static Map<String, Object> entries() {
        Map<String, Object> values = properties();
        Object[] more = {'\u20ac', new byte[] {0, -1, 7}, null, "long ".repeat(20_000)};
        for (Object value : more) values.put("p" + values.size(), value);
        return values;
    }

    static MapMessage typedMap(Session session) throws JMSException {
        MapMessage map = session.createMapMessage();
        for (var entry : entries().entrySet()) map.setObject(entry.getKey(), entry.getValue());
        for (var property : properties().entrySet()) map.setObjectProperty(property.getKey(), property.getValue());
        return map;
    }

    static void checkTypedMap(Message message) throws JMSException {
        MapMessage map = (MapMessage) message;
        same(entries().keySet(), Set.copyOf(Collections.list((Enumeration<?>) map.getMapNames())));
        for (var entry : entries().entrySet()) same(entry.getValue(), map.getObject(entry.getKey()));
        for (var entry : properties().entrySet()) same(entry.getValue(), map.getObjectProperty(entry.getKey()));
    }

    Client client() throws Exception {
        return connect();
    }

    private Message across(Client client, Message message) throws JMSException {
        client.send(client.queue, message);
        MessageConsumer consumer = client.consumer(client.queue);
        Message arrived = next(consumer);
        consumer.close();
        return arrived;
    }

    public void textKeepsEveryCharacter() throws Exception {
        Client client = client();
        for (String text : new String[] {AWKWARD, "", null, "{\"a\":  1.0}", "<a", AWKWARD.repeat(100_000)}) {
            same(text, text(across(client, client.message(text))));
        }
    }

    public void bytesStayBytesEvenIfTheyLookLikeText() throws Exception {
        Client client = client();
        byte[] large = new byte[900_000];
        new Random(1).nextBytes(large);
        for (byte[] bytes : new byte[][] {{0, -1, 7}, {}, "{\"a\": 1}".getBytes(), large}) {
            BytesMessage sent = client.session.createBytesMessage();
            sent.writeBytes(bytes);
            BytesMessage arrived = (BytesMessage) across(client, sent);
            byte[] read = new byte[(int) arrived.getBodyLength()];
            arrived.readBytes(read);
            same(bytes, read);
        }
    }

    public void aMapAndItsPropertiesKeepTheirTypes() throws Exception {
        Client client = client();
        checkTypedMap(across(client, typedMap(client.session)));
        MapMessage empty = (MapMessage) across(client, client.session.createMapMessage());
        check(!empty.getMapNames().hasMoreElements(), "an empty map stays empty");
    }

    public void aStreamKeepsItsTypesAndOrder() throws Exception {
        Client client = client();
        StreamMessage sent = client.session.createStreamMessage();
        for (Object value : entries().values()) sent.writeObject(value);
        StreamMessage arrived = (StreamMessage) across(client, sent);
        for (Object value : entries().values()) same(value, arrived.readObject());
        refused(MessageEOFException.class, arrived::readObject);
    }

    public void anObjectComesBackEqual() throws Exception {
        Client client = client();
        for (Serializable object : new Serializable[] {17L, new String[] {AWKWARD}, null}) {
            same(object, ((ObjectMessage) across(client, client.session.createObjectMessage(object))).getObject());
        }
    }

    public void aMessageWithoutABodyGetsNone() throws Exception {
        Client client = client();
        Message arrived = across(client, client.session.createMessage());
        for (Class<?> kind : List.of(
                TextMessage.class, BytesMessage.class, MapMessage.class, StreamMessage.class, ObjectMessage.class)) {
            check(!kind.isInstance(arrived), "it is no " + kind);
        }
    }

    public void headersArriveAsTheProducerSetThem() throws Exception {
        Client client = client();
        for (int mode : new int[] {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT}) {
            Message sent = client.message("order", "JMSXGroupID", "customer 7", "JMSXGroupSeq", 3);
            sent.setJMSCorrelationID("c-1");
            sent.setJMSType("order");
            sent.setJMSReplyTo(client.topic);
            client.producer().setDeliveryMode(mode);
            client.producer().setPriority(7);
            client.producer().setTimeToLive(600_000);
            Message arrived = across(client, sent);
            same(headers(sent), headers(arrived));
            same("order, delivery 1", delivery(arrived));
        }
    }

    private static List<Object> headers(Message message) throws JMSException {
        List<Object> all = new ArrayList<>();
        Collections.addAll(all, message.getJMSMessageID(), message.getJMSTimestamp(), message.getJMSExpiration());
        Collections.addAll(all, message.getJMSCorrelationID(), message.getJMSType(), message.getJMSReplyTo());
        Collections.addAll(all, message.getJMSDestination(), message.getJMSPriority(), message.getJMSDeliveryMode());
        Collections.addAll(all, message.getStringProperty("JMSXGroupID"), message.getIntProperty("JMSXGroupSeq"));
        return all;
    }
}
