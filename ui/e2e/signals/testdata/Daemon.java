import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;

/** A service for jsvc that takes its time to stop. */
public class Daemon {
    private static void record(String what) throws IOException {
        Files.writeString(Paths.get("ledger"), "d " + what + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }

    public void init(String[] args) {}

    public void start() throws IOException {
        record("up");
    }

    public void stop() throws IOException, InterruptedException {
        while (!Files.exists(Paths.get("go"))) {
            Thread.sleep(5);
        }
        record("done");
    }

    public void destroy() {}
}
