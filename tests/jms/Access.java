// Tokens and TLS. test_access.py sets up the node for each.

import java.io.FileInputStream;
import java.io.InputStream;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import javax.jms.*;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

public class Access extends Scenario {
    private Client with(String token) throws Exception {
        return new Client(closedAtTheEnd(factory().createConnection("anyone", token)), Session.AUTO_ACKNOWLEDGE, name);
    }

    public void needsAToken() throws Exception {
        refused(JMSSecurityException.class, this::connect);
        refused(JMSSecurityException.class, () -> with("wrong"));
        Client client = with(Scenarios.ask("sender"));
        client.fill("a");
        same("shop", next(client.consumer(client.queue)).getStringProperty("JMSXUserID"));

        Client viewer = with(Scenarios.ask("viewer"));
        client.send(client.session.createQueue("orders"), "b");
        Queue orders = viewer.session.createQueue("orders");
        refused(JMSSecurityException.class, () -> viewer.send(orders, "c"));
        refused(JMSSecurityException.class, () -> viewer.consumer(orders));
        same("b", text((Message) viewer.session.createBrowser(orders).getEnumeration().nextElement()));
    }

    public void keepsToItsPatternsUntilItsTokenIsRevoked() throws Exception {
        Client client = with(Scenarios.ask("limited"));
        BlockingQueue<JMSException> lost = new LinkedBlockingQueue<>();
        Queue own = client.session.createQueue("shop.orders");
        Queue foreign = client.session.createQueue("payroll");
        refused(JMSSecurityException.class, () -> client.send(foreign, "a"));
        refused(JMSSecurityException.class, () -> client.consumer(foreign));
        refused(JMSSecurityException.class, () -> client.consumer(client.session.createTopic(">")));
        refused(JMSSecurityException.class, () -> client.send(client.session.createQueue("shop.orders,payroll"), "b"));
        client.send(own, "c", END);
        same(List.of("c"), untilEnd(client.consumer(own)));

        client.connection.setExceptionListener(lost::add);
        Scenarios.ask("revoke");
        next(lost);
        refused(JMSException.class, () -> client.send(own, "d"));
    }

    public void connectsOnceItTrustsTheCertificate() throws Exception {
        refused(JMSException.class, this::connect);
        SSLContext usual = SSLContext.getDefault();
        SSLContext.setDefault(trusting(Scenarios.ask("roots")));
        try {
            Client client = connect();
            client.fill("secret ".repeat(20_000));
            same("secret ".repeat(20_000), text(next(client.consumer(client.queue))));
        } finally {
            SSLContext.setDefault(usual);
        }
    }

    private static SSLContext trusting(String roots) throws Exception {
        KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
        store.load(null, null);
        try (InputStream pem = new FileInputStream(roots)) {
            store.setCertificateEntry("root", CertificateFactory.getInstance("X.509").generateCertificate(pem));
        }
        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        return context;
    }
}
