// Runs stylesheets and queries with Saxon-HE. Each line of the file that it is given names one of them and then its
// inputs, with tabs between them. Each result, or `!` and an error's code, is written with a NUL after it.

import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import javax.xml.transform.stream.StreamSource;
import net.sf.saxon.s9api.*;

class Saxon {
    static final Processor PROCESSOR = new Processor(false);
    static final Map<String, XdmNode> INPUTS = new HashMap<>();

    interface Mapping {
        void run(XdmNode input, Serializer out) throws SaxonApiException;
    }

    public static void main(String[] arguments) throws Exception {
        try (Writer out = new OutputStreamWriter(System.out, StandardCharsets.UTF_8)) {
            for (String line : Files.readAllLines(Paths.get(arguments[0]))) {
                String[] files = line.split("\t");
                Mapping mapping = compile(new File(files[0]));
                for (int i = 1; i < files.length; i++) {
                    out.write(result(mapping, files[i]) + "\0");
                }
            }
        }
    }

    static Mapping compile(File file) throws IOException {
        try {
            if (file.getName().endsWith(".xq")) {
                XQueryExecutable query = PROCESSOR.newXQueryCompiler().compile(file);
                return (input, out) -> {
                    XQueryEvaluator evaluator = query.load();
                    evaluator.setContextItem(input);
                    evaluator.run(out);
                };
            }
            XsltExecutable stylesheet = PROCESSOR.newXsltCompiler().compile(new StreamSource(file));
            return (input, out) -> {
                XsltTransformer transformer = stylesheet.load();
                transformer.setInitialContextNode(input);
                transformer.setDestination(out);
                transformer.transform();
            };
        } catch (SaxonApiException error) {
            return (input, out) -> {
                throw error;
            };
        }
    }

    static String result(Mapping mapping, String input) {
        StringWriter text = new StringWriter();
        Serializer out = PROCESSOR.newSerializer(text);
        out.setOutputProperty(Serializer.Property.OMIT_XML_DECLARATION, "yes");
        try {
            if (!INPUTS.containsKey(input)) {
                INPUTS.put(input, PROCESSOR.newDocumentBuilder().build(new File(input)));
            }
            mapping.run(INPUTS.get(input), out);
            return text.toString();
        } catch (SaxonApiException error) {
            return "!" + (error.getErrorCode() == null ? error.getMessage() : error.getErrorCode().getLocalName());
        }
    }
}
