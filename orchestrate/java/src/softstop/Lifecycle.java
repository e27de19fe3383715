package softstop;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import softstop.Plan.Part;
import softstop.internal.Clock;
import softstop.internal.Messages;
import softstop.internal.Source;
import softstop.internal.Threads;

/** The one run of the plan. Every trigger only records its wish; a single thread does the rest. */
final class Lifecycle extends Source {
    private static final long TICK = 10, EXIT_CHECK = 100, IDLE_POOL_WAIT = 100;

    final Plan plan = new Plan();
    final Deadlines deadlines = new Deadlines();

    private final String name;
    private final CountDownLatch finished = new CountDownLatch(1);
    private final Runnable wake = this::wake;
    private volatile String phase = Messages.RUNNING;
    private volatile boolean exiting;
    private boolean woken;
    private boolean exitFromTask;
    private long exitChecked;
    private long hookProgress;

    Lifecycle(String name) {
        this.name = name;
    }

    void install() {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            exiting = true;
            stop();
            await();
            leave();
        }, "softstop-exit"));
        join(false);
        Signals.install(this);
        listen();
    }

    boolean ready() {
        return phase.equals(Messages.RUNNING);
    }

    synchronized void drain() {
        if (ready()) {
            phase = Messages.DRAINING;
            Thread thread = new Thread(this::run, "softstop-lifecycle");
            // The pools' threads may be all that keeps the JVM alive, and they are about to end.
            thread.setDaemon(false);
            thread.start();
        }
    }

    void stop() {
        deadlines.stop(plan.stopHooksNeed());
        drain();
        wake();
    }

    boolean await() {
        boolean interrupted = false;
        while (finished.getCount() > 0) {
            try {
                finished.await();
            } catch (InterruptedException e) {
                interrupted = true;
                deadlines.hurry();
                stop();
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        return plan.pools().stream().allMatch(Pool::clean) && plan.hooks().stream().allMatch(hook -> hook.is(Messages.DONE));
    }

    @Override
    protected void stage(String stage, long ms) {
        deadlines.stage(stage, ms);
        if (stage.equals(Messages.DRAIN)) {
            drain();
        }
    }

    @Override
    protected void report(List<Map<String, Object>> state) {
        // Read first, so that no phase is reported along with older counts.
        String now = phase;
        state.add(Messages.of("hello", "name", Messages.clip(name), "can", Arrays.asList("drain", "stacks"), "pause_ms", plan.pause));
        for (Pool pool : plan.pools()) {
            state.add(pool.report());
        }
        for (Hook hook : plan.hooks()) {
            state.add(hook.report());
        }
        state.add(Messages.phase(now));
    }

    private void enter(String next) {
        phase = next;
        publish();
    }

    private void run() {
        try {
            enter(Messages.DRAINING);
            expectProgress();
            if (runPart(Part.DRAIN_HOOKS) && pause() && runPart(Part.SERVERS) && runPart(Part.POOLS)) {
                enter(Messages.DRAINED);
                while (!deadlines.stopping()) {
                    sleep(Clock.NEVER);
                }
                enter(Messages.TERMINATING);
            } else {
                enter(Messages.TERMINATING);
                cancel();
            }
        } finally {
            try {
                runPart(Part.STOP_HOOKS);
                enter(Messages.DONE);
            } finally {
                finished.countDown();
            }
        }
    }

    private boolean pause() {
        long until = Clock.now() + plan.pause;
        while (Clock.now() < until) {
            if (!tick(deadlines.cancelAt())) {
                return false;
            }
        }
        return true;
    }

    /** Runs a part's hooks and drains its pools. Returns false if the drain's time ran out first. */
    private boolean runPart(Part part) {
        Map<Hook, List<Hook>> order = plan.begin(part);
        List<Pool> pools = new ArrayList<>(plan.pools());
        pools.removeIf(pool -> pool.part != part);
        pools.forEach(Pool::drain);
        while (!(advance(order) & ended(pools))) {
            if (!tick(part == Part.STOP_HOOKS ? Clock.NEVER : deadlines.cancelAt())) {
                return false;
            }
        }
        return true;
    }

    /** Starts the hooks whose turn has come and expires those that are late. Returns whether all have ended. */
    private boolean advance(Map<Hook, List<Hook>> order) {
        for (Map.Entry<Hook, List<Hook>> entry : order.entrySet()) {
            Hook hook = entry.getKey();
            if (hook.is(Messages.PENDING) && entry.getValue().stream().allMatch(Hook::ended)) {
                hook.start(wake);
            } else if (hook.is(Messages.RUNNING) && Clock.now() >= limit(hook, order)) {
                hook.expire();
                wake();
            }
        }
        return order.keySet().stream().allMatch(Hook::ended);
    }

    private long limit(Hook hook, Map<Hook, List<Hook>> order) {
        long own = hook.started() + plan.timeout(hook);
        boolean untimed = plan.isUntimed(hook);
        if (hook.part != Part.STOP_HOOKS) {
            return untimed ? Math.max(own, deadlines.drainHookLimit(hook.started(), hook.advanced() + plan.timeout(hook))) : own;
        }
        long beforeKill = deadlines.stopHookLimit(hook.started(), order.values().stream().anyMatch(first -> first.contains(hook)));
        return untimed && beforeKill != Clock.NEVER ? beforeKill : Math.min(own, beforeKill);
    }

    private boolean ended(List<Pool> pools) {
        if (exiting && !exitFromTask && !pools.isEmpty() && Clock.now() - exitChecked > EXIT_CHECK) {
            exitChecked = Clock.now();
            exitFromTask = Thread.getAllStackTraces().values().stream()
                    .anyMatch(stack -> Threads.exiting(stack) && Threads.calls(stack, "java.util.concurrent.", null));
        }
        boolean all = true;
        for (Pool pool : pools) {
            all &= pool.ended(exitFromTask);
        }
        return all;
    }

    /** Ends everything that the drain had no time for. */
    private void cancel() {
        plan.begin(Part.DRAIN_HOOKS).keySet().forEach(Hook::expire);
        Map<Hook, List<Hook>> servers = plan.begin(Part.SERVERS);
        plan.begin(Part.POOLS);
        List<Pool> pools = plan.pools();
        long until = Clock.now() + deadlines.cancelWait();

        // Servers and pools that the drain never reached may well be idle, and then they lose nothing.
        pools.forEach(Pool::drain);
        long brief = Math.min(until, Clock.now() + IDLE_POOL_WAIT);
        while (!(advance(servers) & ended(pools)) && Clock.now() < brief) {
            sleep(TICK);
        }
        servers.keySet().forEach(Hook::expire);
        pools.forEach(Pool::cancel);
        publish();
        until = Math.max(until, Clock.now() + IDLE_POOL_WAIT);
        while (!ended(pools) && Clock.now() < until) {
            sleep(TICK);
        }
        for (Pool pool : pools) {
            if (!pool.ended(exitFromTask)) {
                pool.stuck();
            }
        }
    }

    /** Asks for more time if work is getting done, and waits a moment. Returns false once the deadline has come. */
    private boolean tick(long deadline) {
        long progress = plan.hooks().stream().mapToLong(Hook::progress).sum();
        boolean moved = progress > hookProgress;
        hookProgress = progress;
        for (Pool pool : plan.pools()) {
            moved |= pool.progressed();
        }
        if (moved) {
            progressed(deadlines.reserve());
        }
        if (Clock.now() >= deadline) {
            return false;
        }
        sleep(TICK);
        return true;
    }

    private synchronized void sleep(long ms) {
        if (!woken) {
            Clock.await(this, Clock.now() + ms);
        }
        woken = false;
    }

    private synchronized void wake() {
        woken = true;
        notifyAll();
    }
}
