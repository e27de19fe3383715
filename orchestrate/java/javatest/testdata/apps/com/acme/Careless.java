package com.acme;

import com.sun.net.httpserver.HttpServer;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.security.Permission;
import java.util.ArrayList;
import java.util.List;
import java.util.Timer;
import java.util.TimerTask;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.logging.FileHandler;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;

/**
 * Careless SCENARIO...: an app whose author gave little thought to its shutdown. Each scenario is the method of that name.
 * It prints "+NAME" when it accepts a piece of work, and "-NAME" when that is done. Most work waits for the file "go".
 */
public final class Careless {
    private static final AtomicInteger LAST = new AtomicInteger();
    private static volatile boolean running = true;

    public static void main(String[] args) throws ReflectiveOperationException {
        for (String scenario : args) {
            Careless.class.getDeclaredMethod(scenario).invoke(null);
        }
        System.out.println("ready");
        Gate.await("end");
    }

    private static String accept(String kind) {
        String name = kind + " " + LAST.incrementAndGet();
        System.out.println("+" + name);
        return name;
    }

    private static void finish(String name) {
        System.out.println("-" + name);
    }

    private static void step() {
        Gate.await("go");
        Gate.work(5);
    }

    private static void fill(Executor pool, String kind, int tasks, Consumer<String> then) {
        for (int i = 0; i < tasks; i++) {
            String name = accept(kind);
            pool.execute(() -> {
                step();
                then.accept(name);
            });
        }
    }

    private static void hook(Runnable task) {
        Runtime.getRuntime().addShutdownHook(new Thread(task));
    }

    static void queue() {
        fill(Executors.newFixedThreadPool(2), "task", 100, Careless::finish);
    }

    static void longQueue() {
        fill(Executors.newFixedThreadPool(1), "task", 800, Careless::finish);
    }

    /** The second pool has no thread until the first has finished a task. */
    static void pipeline() {
        ExecutorService second = Executors.newSingleThreadExecutor();
        fill(Executors.newFixedThreadPool(4), "piece", 100, name -> second.execute(() -> {
            step();
            finish(name);
        }));
    }

    /** Fills a buffer, and returns what empties it. */
    private static Runnable buffered() {
        BlockingQueue<String> buffer = new LinkedBlockingQueue<>();
        fill(Executors.newFixedThreadPool(2), "row", 50, buffer::add);
        return () -> {
            List<String> rows = new ArrayList<>();
            buffer.drainTo(rows);
            Gate.work(50);
            rows.forEach(Careless::finish);
        };
    }

    private static TimerTask timerTask(Runnable task) {
        return new TimerTask() {
            @Override
            public void run() {
                task.run();
            }
        };
    }

    static void flusher() {
        Executors.newScheduledThreadPool(1).scheduleWithFixedDelay(buffered(), 600, 5, TimeUnit.SECONDS);
    }

    static void timerFlusher() {
        new Timer().schedule(timerTask(buffered()), 600_000, 5000);
    }

    /** One hook closes what the pool's tasks use, while another waits for them. */
    static void racingHooks() {
        AtomicBoolean open = new AtomicBoolean(true);
        ExecutorService pool = Executors.newFixedThreadPool(2);
        fill(pool, "write", 50, name -> System.out.println(open.get() ? "-" + name : "closed for " + name));
        hook(() -> open.set(false));
        hook(() -> Plain.finish(pool, 100));
    }

    static void forkJoin() {
        fill(new ForkJoinPool(2), "fork", 20, Careless::finish);
    }

    /** On two processors these run on plain threads. */
    static void futures() {
        for (int i = 0; i < 5; i++) {
            String name = accept("future");
            CompletableFuture.runAsync(Careless::step).thenRunAsync(Careless::step).thenRunAsync(() -> finish(name));
        }
    }

    static void delayed() throws ReflectiveOperationException {
        Executor later = (Executor) CompletableFuture.class.getMethod("delayedExecutor", long.class, TimeUnit.class).invoke(null, 500, TimeUnit.MILLISECONDS);
        fill(Executors.newFixedThreadPool(1), "delayed", 3, name -> later.execute(() -> finish(name)));
    }

    static void virtual() throws ReflectiveOperationException {
        fill((Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null), "virtual", 50, Careless::finish);
    }

    /** A scheduler whose own thread is virtual, as Spring's is with virtual threads on. */
    static void virtualFlusher() throws ReflectiveOperationException {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        ThreadFactory threads = (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        Executors.newScheduledThreadPool(1, threads).scheduleWithFixedDelay(buffered(), 600, 5, TimeUnit.SECONDS);
    }

    /** Each task sets a timer that does the rest. */
    static void retries() {
        ScheduledExecutorService later = Executors.newScheduledThreadPool(1);
        Timer timer = new Timer();
        fill(Executors.newFixedThreadPool(1), "retry", 3, name -> later.schedule(() -> finish(name), 300, TimeUnit.MILLISECONDS));
        fill(Executors.newFixedThreadPool(1), "retry", 3, name -> timer.schedule(timerTask(() -> finish(name)), 600));
    }

    /** A thread and a queue, with no executor. */
    static void ownWorker() {
        BlockingQueue<String> jobs = new LinkedBlockingQueue<>();
        for (int i = 0; i < 50; i++) {
            jobs.add(accept("job"));
        }
        new Thread(() -> {
            try {
                while (true) {
                    String name = jobs.take();
                    step();
                    finish(name);
                }
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }).start();
    }

    /** Jobs that leave no time between one run and the next. */
    static void jobs() {
        // This pool keeps no idle thread.
        Executors.newScheduledThreadPool(0).scheduleAtFixedRate(() -> job("scheduled"), 0, 1, TimeUnit.MILLISECONDS);
        new Timer().scheduleAtFixedRate(timerTask(() -> job("timer")), 0, 1);
    }

    /** A periodic job whose first run lasts until the file "stuck". */
    static void stuckJob() {
        Executors.newScheduledThreadPool(1).scheduleWithFixedDelay(() -> Gate.await("stuck"), 0, 1, TimeUnit.HOURS);
    }

    static void strangeQuartz() throws ReflectiveOperationException {
        ((Thread) Class.forName("org.quartz.core.QuartzSchedulerThread").getConstructor().newInstance()).start();
    }

    static void deepHook() {
        hook(() -> job("last"));
    }

    /** A server that the agent does not know. A request for /NAME waits for the file NAME, and leaves a task behind. */
    static void httpServer() throws IOException {
        ExecutorService mail = Executors.newFixedThreadPool(1);
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.getInteger("port")), 0);
        server.setExecutor(Executors.newCachedThreadPool());
        server.createContext("/", exchange -> {
            String request = accept("request");
            System.out.println("holding " + exchange.getRequestURI());
            Gate.await("." + exchange.getRequestURI());
            String name = accept("mail");
            mail.execute(() -> {
                Gate.work(50);
                finish(name);
            });
            finish(request);
            exchange.sendResponseHeaders(200, -1);
            exchange.close();
        });
        server.start();
    }

    /** Ends with no hooks as soon as an agent is loaded, as a JVM that it has run out of memory does. */
    @SuppressWarnings("removal")
    static void dieOnAttach() {
        System.setSecurityManager(new SecurityManager() {
            @Override
            public void checkPermission(Permission wanted) {
                if (wanted.getName().contains(".softstop-")) {
                    Runtime.getRuntime().halt(3);
                }
            }
        });
    }

    private static void job(String kind) {
        String name = accept(kind);
        step();
        Gate.work(50);
        finish(name);
    }

    /** A hook leaves its last task to a pool, and that task logs to the file "log". */
    static void lastWords() throws IOException {
        Logger log = Logger.getLogger("orders");
        FileHandler file = new FileHandler("log");
        file.setFormatter(new SimpleFormatter());
        log.addHandler(file);
        ExecutorService pool = Executors.newFixedThreadPool(1);
        String name = accept("goodbye");
        hook(() -> pool.execute(() -> {
            Gate.work(200);
            log.info("last words");
            finish(name);
        }));
    }

    /** Its hook waits until a periodic job has emptied a buffer. */
    static void hookNeedsJob() {
        BlockingQueue<String> buffer = new LinkedBlockingQueue<>();
        Executors.newScheduledThreadPool(1).scheduleWithFixedDelay(() -> {
            for (String name = buffer.poll(); name != null; name = buffer.poll()) {
                finish(name);
            }
        }, 0, 50, TimeUnit.MILLISECONDS);
        hook(() -> {
            buffer.add(accept("total"));
            while (!buffer.isEmpty()) {
                Gate.work(10);
            }
            Gate.work(100);
        });
    }

    /** Loops of every common shape, none of them work. */
    static void loops() {
        AtomicBoolean stopped = new AtomicBoolean();
        CountDownLatch closed = new CountDownLatch(1);
        List<Callable<Void>> loops = new ArrayList<>();
        loops.add(() -> {
            while (true) {
                Gate.work(100);
            }
        });
        loops.add(() -> {
            while (running) {
                Thread.sleep(100);
            }
            return null;
        });
        loops.add(() -> {
            for (long beat = 0; ; beat++) {
                if (stopped.get() || Thread.currentThread().isInterrupted()) {
                    return null;
                }
                switch ((int) beat % 3) {
                    case 0:
                    case 1:
                        continue;
                    default:
                        Gate.work(100);
                }
            }
        });
        loops.add(() -> {
            while (!closed.await(1, TimeUnit.SECONDS)) {
                Gate.work(1);
            }
            return null;
        });
        loops.add(() -> {
            while (closed.getCount() > 0) {
                try {
                    Thread.sleep(100);
                } catch (InterruptedException e) {
                    break;
                }
            }
            return null;
        });
        loops.add(() -> {
            Thread.sleep(Long.MAX_VALUE);
            return null;
        });
        ExecutorService pool = Executors.newCachedThreadPool();
        loops.forEach(pool::submit);
        Executors.newScheduledThreadPool(1).schedule(() -> accept("tomorrow"), 1, TimeUnit.DAYS);
    }

    /** A task that only a hook releases, and one that reads a connection that stays open. */
    static void waits() throws IOException {
        CountDownLatch stop = new CountDownLatch(1);
        ExecutorService pool = Executors.newCachedThreadPool();
        pool.submit(() -> {
            stop.await();
            return null;
        });
        hook(stop::countDown);
        ServerSocket feed = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Socket subscriber = new Socket(feed.getInetAddress(), feed.getLocalPort());
        Socket publisher = feed.accept();
        feed.close();
        Executors.newCachedThreadPool().submit(() -> {
            BufferedReader lines = new BufferedReader(new InputStreamReader(subscriber.getInputStream()));
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                System.out.println(line);
            }
            return publisher;
        });
    }

    /** Each task submits the next. */
    static void fed() {
        feed(Executors.newFixedThreadPool(1));
    }

    private static void feed(Executor pool) {
        pool.execute(() -> {
            feed(pool);
            Gate.work(20);
        });
    }

    /** Its USR2 handler leaves the drain to a thread of its own. */
    static void usr2Thread() throws ReflectiveOperationException {
        String name = accept("handover");
        Plain.onUSR2(() -> new Thread(() -> {
            Gate.work(2000);
            finish(name);
        }).start());
    }

    /** Leaves 1 MB of the heap free, and prints the -Dballast that does so with no OutOfMemoryError. */
    static void fullHeap() {
        List<byte[]> ballast = new ArrayList<>();
        hook(() -> System.out.println("the hook ran with " + ballast.size()));
        // Each collector counts some space as free that can hold nothing, so the only way to the limit is to meet it.
        long limit = Long.getLong("ballast", Long.MAX_VALUE);
        try {
            while (ballast.size() < limit) {
                ballast.add(new byte[8 << 10]);
            }
        } catch (OutOfMemoryError full) {
            for (int i = 0; i < 128; i++) {
                ballast.remove(ballast.size() - 1);
            }
        }
        System.gc();
        System.out.println("ballast " + ballast.size());
    }
}
