package com.acme;

import java.io.IOException;
import java.lang.reflect.Proxy;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Paths;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.logging.Logger;

/** Plain SCENARIO: an app with no library. Each scenario is the method of that name. */
public final class Plain {
    private static String[] arguments;

    public static void main(String[] args) throws ReflectiveOperationException {
        arguments = args;
        Plain.class.getDeclaredMethod(args[0]).invoke(null);
        System.out.println("ready");
        Gate.await("end");
    }

    private static void hook(Runnable task) {
        Runtime.getRuntime().addShutdownHook(new Thread(task));
    }

    /** Two threads, and tasks that wait for the file "go". From the eleventh on, they wait for "rest". */
    private static ExecutorService busy(int tasks) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(2);
        CountDownLatch started = new CountDownLatch(2);
        for (int i = 0; i < tasks; i++) {
            String gate = i < 10 ? "go" : "rest";
            pool.execute(() -> {
                started.countDown();
                if (Gate.await(gate)) {
                    Gate.work(50);
                }
            });
        }
        started.await();
        return pool;
    }

    static void finish(ExecutorService pool, long ms) {
        pool.shutdown();
        try {
            pool.awaitTermination(ms, TimeUnit.MILLISECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        pool.shutdownNow();
    }

    static void nothing() {}

    static void drains() throws InterruptedException {
        ExecutorService pool = busy(20);
        hook(() -> finish(pool, 600_000));
    }

    static void cancels() throws InterruptedException {
        hook(busy(5)::shutdownNow);
    }

    static void givesUp() throws InterruptedException {
        ExecutorService pool = busy(2);
        hook(() -> finish(pool, 100));
    }

    static void abandons() throws InterruptedException {
        busy(5);
    }

    static void forks() throws InterruptedException {
        CountDownLatch started = new CountDownLatch(1);
        new ForkJoinPool(1).execute(() -> {
            started.countDown();
            Gate.await("never");
        });
        started.await();
    }

    /** Much that looks busy, and none of it work. */
    static void idles() throws IOException {
        Logger.getLogger("has a hook of the JDK's").fine("");
        new ProcessBuilder("sleep", "600").start();
        ScheduledExecutorService timers = Executors.newScheduledThreadPool(1);
        timers.scheduleAtFixedRate(() -> Gate.await("never"), 1, 1, TimeUnit.HOURS);
        timers.schedule(() -> {}, 1, TimeUnit.HOURS);
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        ExecutorService loops = Executors.newFixedThreadPool(3);
        loops.submit(() -> server.accept());
        loops.submit(() -> new LinkedBlockingQueue<String>().take());
        CompletableFuture.runAsync(() -> {}, loops).join();
        CompletableFuture.runAsync(() -> {}, ForkJoinPool.commonPool()).join();
        hook(loops::shutdownNow);
    }

    static void taskExits() {
        Executors.newSingleThreadExecutor().execute(() -> {
            Gate.await("go");
            System.exit(3);
        });
    }

    static void deadlocks() {
        Object ledger = new Object();
        Object outbox = new Object();
        CountDownLatch both = new CountDownLatch(2);
        Runtime.getRuntime().addShutdownHook(new Ledger(ledger, outbox, both));
        hook(new Outbox(outbox, ledger, both));
    }

    private static void meet(CountDownLatch both) {
        both.countDown();
        while (both.getCount() > 0) {
            Thread.yield();
        }
    }

    static final class Ledger extends Thread {
        private final Object first;
        private final Object second;
        private final CountDownLatch both;

        Ledger(Object first, Object second, CountDownLatch both) {
            this.first = first;
            this.second = second;
            this.both = both;
        }

        @Override
        public void run() {
            synchronized (first) {
                meet(both);
                synchronized (second) {
                    System.out.println("no deadlock");
                }
            }
        }
    }

    static final class Outbox implements Runnable {
        private final Runnable flush;

        Outbox(Object first, Object second, CountDownLatch both) {
            flush = () -> {
                synchronized (first) {
                    meet(both);
                    synchronized (second) {
                        System.out.println("no deadlock");
                    }
                }
            };
        }

        @Override
        public void run() {
            flush.run();
        }
    }

    static void hangs() {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            System.out.println("flushing");
            Gate.await("go");
        }, "flush"));
    }

    /** One hook throws, and another is withdrawn at the file "go". */
    static void changes() {
        hook(() -> {
            throw new IllegalStateException("disk full");
        });
        Thread withdrawn = new Thread(() -> System.out.println("withdrawn ran"), "withdrawn");
        Runtime.getRuntime().addShutdownHook(withdrawn);
        new Thread(() -> {
            Gate.await("go");
            Runtime.getRuntime().removeShutdownHook(withdrawn);
        }).start();
    }

    /** Drains its pool on USR2, as the classic stop script expects. */
    static void usr2() throws ReflectiveOperationException, InterruptedException {
        ExecutorService pool = busy(20);
        onUSR2(() -> {
            finish(pool, 600_000);
            System.out.println("drained on USR2");
        });
    }

    /** Has a USR2 handler that only speaks, and a hook that waits for the file "go". */
    static void classic() throws ReflectiveOperationException {
        onUSR2(() -> System.out.println("handled USR2"));
        hangs();
    }

    static void onUSR2(Runnable task) throws ReflectiveOperationException {
        Class<?> signal = Class.forName("sun.misc.Signal");
        Class<?> handler = Class.forName("sun.misc.SignalHandler");
        signal.getMethod("handle", signal, handler).invoke(null, signal.getConstructor(String.class).newInstance("USR2"),
                Proxy.newProxyInstance(null, new Class<?>[] {handler}, (proxy, method, args) -> {
                    task.run();
                    return null;
                }));
    }

    /** Says, at the file "go", whether the JDK has been opened to the app. */
    static void pries() {
        new Thread(() -> {
            Gate.await("go");
            try {
                Thread.class.getDeclaredField("name").setAccessible(true);
                System.out.println("open");
            } catch (ReflectiveOperationException | RuntimeException e) {
                System.out.println("closed");
            }
        }).start();
    }

    /** nested JAR: runs Library's pool scenario in a class loader below the class path's, as a fat jar's launcher does. */
    static void nested() throws IOException, ReflectiveOperationException {
        URL[] path = {Paths.get(arguments[1]).toUri().toURL(), Plain.class.getProtectionDomain().getCodeSource().getLocation()};
        ClassLoader child = new URLClassLoader(path) {
            @Override
            protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
                return name.equals("com.acme.Library") && findLoadedClass(name) == null ? findClass(name) : super.loadClass(name, resolve);
            }
        };
        child.loadClass("com.acme.Library").getMethod("main", String[].class).invoke(null, (Object) new String[] {"pool"});
    }
}
