// The scenarios of Bodies, from a producer that compresses.

public class CompressedBodies extends Bodies {
    @Override
    Client client() throws Exception {
        return connect("jms.useCompression=true");
    }
}
