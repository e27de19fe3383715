package com.acme;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import softstop.Graceful;

/** Orders PORT ordered|plain: an HTTP service whose requests hand tasks to workers, and whose workers use a database. */
public final class Orders {
    private static volatile boolean closed;

    private static void store(String order) {
        Gate.work(10);
        System.out.println((closed ? "closed " : "stored ") + order);
    }

    public static void main(String[] args) throws IOException {
        ExecutorService requests = Executors.newFixedThreadPool(4);
        ExecutorService workers = Executors.newFixedThreadPool(4);
        HttpServer http = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])), 0);
        http.setExecutor(requests);
        http.createContext("/", exchange -> {
            String order = exchange.getRequestURI().getPath().substring(1);
            System.out.println("accepted " + order);
            Gate.work(5);
            workers.execute(() -> store(order));
            exchange.sendResponseHeaders(204, -1);
            exchange.close();
        });
        if (args[1].equals("ordered")) {
            Graceful app = Graceful.install("orders");
            app.server("http", requests);
            app.pool("workers", workers);
            app.onStop("listener", () -> http.stop(0));
            app.onStop("db", () -> closed = true);
        } else {
            Runtime.getRuntime().addShutdownHook(new Thread(() -> http.stop(0)));
            Runtime.getRuntime().addShutdownHook(new Thread(() -> closed = true));
            Runtime.getRuntime().addShutdownHook(new Thread(() -> {
                workers.shutdown();
                try {
                    workers.awaitTermination(20, TimeUnit.SECONDS);
                } catch (InterruptedException e) {
                    workers.shutdownNow();
                }
            }));
        }
        http.start();
        System.out.println("ready");
    }
}
