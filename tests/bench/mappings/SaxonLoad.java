// Times Saxon-HE as it parses a document, maps it and writes the result. The arguments are the mapping, the document,
// a file for the result, the seconds of the warm-up and of each round, and the rounds. It prints the seconds that one
// mapping took in each round.

import java.io.*;
import java.nio.file.*;
import javax.xml.transform.stream.StreamSource;
import net.sf.saxon.s9api.*;

class SaxonLoad {
    static final ByteArrayOutputStream RESULT = new ByteArrayOutputStream();

    public static void main(String[] arguments) throws Exception {
        Saxon.Mapping mapping = Saxon.compile(new File(arguments[0]));
        byte[] document = Files.readAllBytes(Paths.get(arguments[1]));
        secondsEach(mapping, document, Double.parseDouble(arguments[3]));
        Files.write(Paths.get(arguments[2]), RESULT.toByteArray());
        for (int round = 0; round < Integer.parseInt(arguments[5]); round++) {
            System.out.println(secondsEach(mapping, document, Double.parseDouble(arguments[4])));
        }
    }

    static double secondsEach(Saxon.Mapping mapping, byte[] document, double seconds) throws SaxonApiException {
        DocumentBuilder builder = Saxon.PROCESSOR.newDocumentBuilder();
        long began = System.nanoTime();
        for (int runs = 1; ; runs++) {
            RESULT.reset();
            Serializer out = Saxon.PROCESSOR.newSerializer(RESULT);
            out.setOutputProperty(Serializer.Property.OMIT_XML_DECLARATION, "yes");
            mapping.run(builder.build(new StreamSource(new ByteArrayInputStream(document))), out);
            double taken = (System.nanoTime() - began) / 1e9;
            if (taken >= seconds) {
                return taken / runs;
            }
        }
    }
}
