import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import softstop.Graceful;

/**
 * Passes each request on to the port in $NEXT, which is redis or another of its kind, and does not start without that.
 * A request for /hold waits until there is a file named "release". A file named NAME.broken prevents the start.
 */
public final class Service {
    private static String ask(String line) throws IOException {
        try (Socket next = new Socket("127.0.0.1", Integer.parseInt(System.getenv("NEXT")))) {
            next.getOutputStream().write((line + "\r\n\r\n").getBytes(StandardCharsets.UTF_8));
            return new BufferedReader(new InputStreamReader(next.getInputStream(), StandardCharsets.UTF_8)).readLine();
        }
    }

    private static void answer(HttpExchange exchange, boolean good) throws IOException {
        exchange.getResponseHeaders().add("Connection", "close");
        exchange.sendResponseHeaders(good ? 204 : 503, -1);
        exchange.close();
    }

    public static void main(String[] args) throws IOException {
        String name = System.getenv("SOFTSTOP_NAME");
        if (new File(name + ".broken").exists()) {
            throw new IOException("cannot read the settings");
        }
        String call = System.getenv("CALL");
        if (call != null) {
            new Socket("127.0.0.1", Integer.parseInt(System.getenv("NEXT"))).close();
        }
        HttpServer http = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(System.getenv("PORT"))), 0);
        Graceful app = Graceful.install(name).pause(Duration.ofMillis(Long.getLong("pause", 0)));
        http.setExecutor(app.server("http", Executors.newFixedThreadPool(8)));
        app.onStop("listener", () -> http.stop(0));
        http.createContext("/ready", exchange -> answer(exchange, app.ready()));
        http.createContext("/", exchange -> {
            if (exchange.getRequestURI().getPath().equals("/hold")) {
                System.out.println("holding");
                while (!new File("release").exists()) {
                    LockSupport.parkNanos(10_000_000);
                }
            }
            LockSupport.parkNanos(20_000_000);
            answer(exchange, call == null || ask(call).matches(":\\d+|HTTP/1.1 204.*"));
        });
        http.start();
    }
}
