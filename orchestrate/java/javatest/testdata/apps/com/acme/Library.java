package com.acme;

import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import softstop.Graceful;
import softstop.Hook;

/** Library SCENARIO: an app with the library. Each scenario is the method of that name. */
public final class Library {
    private static final Graceful APP = Graceful.install("orders");

    public static void main(String[] args) throws ReflectiveOperationException {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> say("jvm hook"), "other"));
        Library.class.getDeclaredMethod(args[0]).invoke(null);
    }

    private static void say(String text) {
        System.out.println(text);
    }

    private static AutoCloseable saying(String text) {
        return () -> say(text);
    }

    /** A pool whose tasks wait for the file "go", and a hook on each side of it. */
    private static ExecutorService usual(ExecutorService workers, int tasks, long ms) {
        APP.onDrain("deregister", () -> say("deregister ready=" + APP.ready()));
        APP.pool("workers", workers);
        APP.onStop("db", saying("db"));
        for (int i = 0; i < tasks; i++) {
            workers.execute(() -> {
                if (Gate.await("go")) {
                    Gate.work(ms);
                    say("task");
                }
            });
        }
        return workers;
    }

    static void pool() {
        usual(Executors.newFixedThreadPool(2), 6, 0);
        say("ready");
    }

    static void idle() {
        usual(Executors.newFixedThreadPool(2), 0, 0);
        say("ready");
        Gate.await("never");
    }

    static void slow() {
        usual(Executors.newSingleThreadExecutor(), 40, 100);
        say("ready");
    }

    static void impatient() {
        APP.drainTimeout(Duration.ofMillis(100));
        pool();
    }

    static void faulty() {
        APP.pool("deaf", Executors.newFixedThreadPool(1)).execute(() -> Gate.awaitDeaf("never"));
        APP.onStop("throws", () -> {
            throw new IllegalStateException("disk \"full\" \u00e9");
        });
        APP.onStop("hangs", Library::hang).after("throws");
        APP.onStop("last", saying("last")).after("hangs");
        say("ready");
    }

    static void patient() {
        APP.hookTimeout(Duration.ofHours(1));
        APP.onStop("hangs", Library::hang);
        APP.onStop("last", saying("last")).after("hangs");
        say("ready");
        Gate.await("never");
    }

    /** Each of its hooks takes longer than the default timeout. */
    static void unhurried() {
        APP.onDrain("leave", () -> {
            for (int step = 1; step <= 55; step++) {
                Thread.sleep(100);
                Graceful.progress(step, 55);
            }
        });
        APP.onStop("flush", () -> Thread.sleep(5500));
        say("ready");
        Gate.await("never");
    }

    private static void hang() {
        Graceful.progress(40, 100);
        while (true) {
            Gate.work(1000);
            Thread.interrupted();
        }
    }

    static void ordered() {
        ExecutorService workers = APP.pool("workers", Executors.newFixedThreadPool(1));
        APP.onServerStop("http", () -> workers.execute(() -> say("3 task from a request")));
        APP.onStop("6", saying("6")).phase(1);
        APP.onStop("7", saying("7")).after("6");
        APP.onStop("4", () -> {
            Gate.work(50);
            say("4");
        }).phase(-1);
        // These two end only if they run together.
        CyclicBarrier both = new CyclicBarrier(2, () -> say("5"));
        APP.onStop("5a", both::await);
        APP.onStop("5b", both::await);
        APP.onStop("8", () -> Gate.await("never")).phase(2).timeout(Duration.ofMillis(50));
        APP.onDrain("1", saying("1"));
        APP.onDrain("2", saying("2")).after("1");
        say("clean=" + APP.stop());
    }

    static void paused() {
        APP.pause(Duration.ofHours(1));
        ExecutorService workers = usual(Executors.newFixedThreadPool(1), 0, 0);
        say("ready");
        Gate.await("go");
        workers.execute(() -> say("taken in the pause"));
    }

    static void mistakes() {
        Hook a = APP.onStop("a", saying("ran a"));
        APP.onStop("b", saying("ran b")).after("a");
        APP.onStop("late", saying("ran late")).phase(5);
        refused(() -> a.after("b"));
        refused(() -> a.after("a"));
        refused(() -> a.after("nobody"));
        refused(() -> APP.onDrain("a", saying("")));
        refused(() -> a.phase(0).after("late"));
        refused(() -> APP.onDrain("early", () -> {}).after("a"));
        refused(() -> a.timeout(Duration.ofSeconds(-1)));
        refused(() -> APP.onStop(" ", saying("")));
        refused(() -> APP.spring(saying("")));
        refused(() -> Graceful.install("again"));
        say("clean=" + APP.stop());
        refused(() -> APP.onStop("c", saying("")));
    }

    private static void refused(Runnable mistake) {
        try {
            mistake.run();
        } catch (IllegalArgumentException | IllegalStateException e) {
            say(e.getMessage());
        }
    }

    static void stops() {
        pool();
        Gate.await("stop");
        say("clean=" + APP.stop());
    }

    static void exits() {
        pool();
        Gate.await("stop");
        System.exit(3);
    }

    static void ends() {
        usual(Executors.newFixedThreadPool(2, task -> {
            Thread thread = new Thread(task);
            thread.setDaemon(true);
            return thread;
        }), 6, 0);
        say("ready");
        Gate.await("stop");
    }

    static void interrupted() {
        pool();
        Gate.await("stop");
        Thread.currentThread().interrupt();
        say("clean=" + APP.stop() + " interrupted=" + Thread.interrupted());
    }

    /** With an hour for the drain, a stall is a failure and not a delay. */
    private static void fromTask(ExecutorService workers, Runnable call) {
        APP.drainTimeout(Duration.ofHours(1));
        workers.execute(() -> {
            Gate.await("stop");
            call.run();
        });
        usual(workers, 6, 0);
        say("ready");
    }

    static void taskExits() {
        fromTask(Executors.newFixedThreadPool(2), () -> System.exit(3));
    }

    static void onlyTaskExits() {
        fromTask(Executors.newSingleThreadExecutor(), () -> System.exit(3));
    }

    static void forkExits() {
        fromTask(new ForkJoinPool(2), () -> System.exit(3));
        Gate.await("never");
    }

    static void virtualExits() throws ReflectiveOperationException {
        fromTask((ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null), () -> System.exit(3));
        Gate.await("never");
    }

    static void taskStops() {
        fromTask(Executors.newSingleThreadExecutor(), APP::stop);
    }

    static void kinds() {
        ScheduledExecutorService timers = APP.pool("timers", Executors.newScheduledThreadPool(1));
        timers.scheduleAtFixedRate(() -> {}, 0, 1, TimeUnit.HOURS);
        timers.schedule(() -> say("timer"), 100, TimeUnit.MILLISECONDS);
        for (ExecutorService pool : new ExecutorService[] {ForkJoinPool.commonPool(), new ForkJoinPool(2), Executors.newCachedThreadPool()}) {
            APP.pool("pool " + pool.hashCode(), pool).execute(() -> {
                Gate.work(100);
                say("task");
            });
        }
        say("clean=" + APP.stop());
    }

    static void recorded() {
        usual(Executors.newFixedThreadPool(1), 0, 0);
        say("ready");
        // The recorder samples threads that run Java code.
        double sum = 0;
        for (long until = System.nanoTime() + 500_000_000; System.nanoTime() < until; ) {
            sum += Math.sqrt(sum + 1);
        }
        say("still ready=" + (APP.ready() && sum > 0));
        Gate.await("never");
    }

    /** Has far more stack than one line can hold. */
    static void crowded() {
        ExecutorService crowd = Executors.newCachedThreadPool();
        CountDownLatch deep = new CountDownLatch(40);
        for (int i = 0; i < 40; i++) {
            crowd.execute(() -> descend(900, deep));
        }
        while (deep.getCount() > 0) {
            Gate.work(5);
        }
        pool();
        Gate.await("never");
    }

    private static void descend(int depth, CountDownLatch deep) {
        if (depth > 0) {
            descend(depth - 1, deep);
        }
        deep.countDown();
        Gate.work(Long.MAX_VALUE);
    }
}
