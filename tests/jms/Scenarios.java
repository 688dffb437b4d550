// Runs the scenario that each line of standard input names, so that one JVM serves many tests.
//
//   in    CLASS.METHOD BROKER URL...
//   out   `? STEP` for a step that the test must take, which it answers with a line; at last `passed` or `failed`

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.List;

public class Scenarios {
    private static final BufferedReader INPUT =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));

    public static void main(String[] arguments) throws Exception {
        for (String line; (line = INPUT.readLine()) != null; ) {
            List<String> words = List.of(line.split(" "));
            String[] name = words.get(0).split("\\.");
            Class<? extends Scenario> type = Class.forName(name[0]).asSubclass(Scenario.class);
            String verdict = "passed";
            try (Scenario scenario = type.getConstructor().newInstance()) {
                scenario.prepare(words.get(1), words.subList(2, words.size()));
                try {
                    type.getMethod(name[1]).invoke(scenario);
                } catch (InvocationTargetException failure) {
                    failure.getCause().printStackTrace();
                    verdict = "failed";
                }
            }
            System.out.println(verdict);
        }
        System.exit(0);
    }

    static String ask(String step) throws IOException {
        System.out.println("? " + step);
        return INPUT.readLine();
    }
}
