package softstop.agent;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import softstop.internal.Clock;
import softstop.internal.Messages;
import softstop.internal.Threads;

/**
 * The drain that the app's author never wrote: close the intakes, wait for quiet, hold the periodic jobs, wait again.
 * It is undone when the last console that asked for it resumes or goes, unless the JVM has begun to shut down.
 *
 * <p>No pool is ever shut down here: the next stage of a pipeline, and the hooks, still submit to it.
 */
final class Drain implements Runnable {
    private static final long LEAST_PAUSE = 5, LONGEST_PAUSE = 200;
    /** Consumers stay open while requests are in flight, for this long at most. */
    private static final long REPLY_TIME = 5000;
    private static final long HOLD_UNDER_HOOKS = 1000;

    private final Agent agent;
    private final Pools pools;
    private final Usr2 usr2;
    private final Set<Object> consoles = Reflect.identitySet();
    private volatile String phase = Messages.RUNNING;
    private boolean running;
    private boolean gated;
    private boolean afterUsr2;
    private boolean shuttingDown;
    private volatile boolean hooksEnded;
    private long repliesUntil;
    private Map<SeenPool, Tally> lastLook;
    private volatile boolean holding;
    /** Set once the JVM has been quiet, so that any later work is new. */
    private volatile Quiet quietSince;

    Drain(Agent agent, Pools pools, Usr2 usr2) {
        this.agent = agent;
        this.pools = pools;
        this.usr2 = usr2;
    }

    String phase() {
        return phase;
    }

    /** gated says that new connections are held from outside, so that the listeners can be left as they are. */
    synchronized void ask(Object console, boolean gated, boolean afterUsr2) {
        consoles.add(console);
        if (!running && !shuttingDown) {
            this.gated = gated;
            this.afterUsr2 = afterUsr2;
            running = true;
            phase = Messages.DRAINING;
            // An intake's threads may be all that keeps the JVM alive, and they are about to end.
            Thread thread = new Thread(Threads.root(), this, "softstop-drain");
            thread.setDaemon(false);
            thread.start();
        }
    }

    synchronized void withdraw(Object console) {
        consoles.remove(console);
        notifyAll();
    }

    /** Reports whether a drain is in force. If so, it now stays. */
    boolean hooksBegin() {
        synchronized (this) {
            shuttingDown = true;
            notifyAll();
            if (consoles.isEmpty()) {
                return false;
            }
        }
        for (SeenPool pool : pools.all()) {
            if (pool instanceof Intake) {
                ((Intake) pool).beforeHooks();
            }
        }
        return true;
    }

    /** Waits for what the hooks have submitted. Work that outlasted the drain has had its time. */
    void hooksEnded() {
        synchronized (this) {
            hooksEnded = true;
        }
        Quiet quiet = quietSince;
        if (quiet != null) {
            holding = true;
            quiet.losePatience();
            await(quiet, true);
        }
    }

    private synchronized boolean wanted() {
        return hooksEnded ? agent.hasTime() : !consoles.isEmpty() && !shuttingDown;
    }

    @Override
    public void run() {
        do {
            try {
                drain();
            } catch (RuntimeException | Error e) {
                pools.note("the drain from inside failed: " + e);
            }
            if (wanted()) {
                phase = Messages.DRAINED;
                agent.publish();
            }
            if (awaitEnd()) {
                holdUnderHooks();
                return;
            }
        } while (undo());
    }

    private void drain() {
        phase = Messages.DRAINING;
        agent.expectProgress();
        while (afterUsr2 && !usr2.hasReturned() && wanted()) {
            pause(LEAST_PAUSE);
        }
        repliesUntil = Clock.now() + REPLY_TIME;
        Quiet quiet = new Quiet();
        Quiet.Verdict verdict = await(quiet, false);
        if (!wanted()) {
            return;
        }
        // Periodic jobs are held last, since a flusher is often the last stage of the work. One may also be what feeds a pool.
        holding = true;
        if (pools.hold() || verdict == Quiet.Verdict.QUIET) {
            verdict = await(quiet, true);
        }
        if (verdict == Quiet.Verdict.QUIET && quiet.worked()) {
            pools.runOnceMore();
            verdict = await(quiet, true);
        }
        explain(verdict);
        quietSince = verdict == Quiet.Verdict.QUIET ? quiet : null;
    }

    /** Looks until the JVM is quiet, or is fed for ever, or the wait is called off. */
    private Quiet.Verdict await(Quiet quiet, boolean periodicToo) {
        quiet.begin(periodicToo);
        Quiet.Verdict verdict = Quiet.Verdict.BUSY;
        int looksAgain = 0;
        while (wanted()) {
            long began = Clock.now();
            lastLook = look();
            verdict = quiet.judge(lastLook);
            if (verdict == Quiet.Verdict.QUIET || verdict == Quiet.Verdict.FED) {
                break;
            }
            if (verdict == Quiet.Verdict.PROGRESS) {
                agent.progressed(0);
            }
            looksAgain = verdict == Quiet.Verdict.LOOK_AGAIN ? looksAgain + 1 : 0;
            if (looksAgain != 1) {
                // A look stops the app's threads for a moment, so a slow one is taken less often.
                pause(Math.min(LONGEST_PAUSE, LEAST_PAUSE + 3 * (Clock.now() - began)));
            }
        }
        return verdict;
    }

    private Map<SeenPool, Tally> look() {
        List<SeenPool> found = pools.find();
        if (holding) {
            pools.hold();
        }
        Map<SeenPool, Tally> look = new LinkedHashMap<>();
        for (SeenPool pool : found) {
            // The app has given up on what a cancelled pool still runs.
            if (pool.state().equals(Messages.CANCELLING)) {
                continue;
            }
            Tally tally = pool.tryCount();
            if (tally == null) {
                tally = new Tally();
                tally.moving = true;
            }
            look.put(pool, tally);
        }
        if (!hooksEnded) {
            closeIntakes(look);
        }
        return look;
    }

    private void closeIntakes(Map<SeenPool, Tally> look) {
        boolean serving = false;
        for (Tally tally : look.values()) {
            serving |= tally.serving;
        }
        if (!serving) {
            repliesUntil = 0;
        }
        for (Map.Entry<SeenPool, Tally> entry : look.entrySet()) {
            if (entry.getKey() instanceof Intake) {
                Intake intake = (Intake) entry.getKey();
                boolean later = intake.consumes() && Clock.now() < repliesUntil;
                entry.getValue().closing |= later || intake.close(gated, pools);
            }
        }
    }

    private void explain(Quiet.Verdict verdict) {
        for (Map.Entry<SeenPool, Tally> entry : lastLook.entrySet()) {
            String name = entry.getKey().name;
            Tally tally = entry.getValue();
            if (verdict == Quiet.Verdict.FED && tally.backlog() > 0) {
                pools.note("pool " + name + " gets new work as fast as it finishes it, so the drain ends");
            } else if (tally.unsure > 0) {
                pools.note("still running in pool " + name + ", and perhaps not meant to end: " + tally.unsureAt);
            }
        }
    }

    /** Reports whether the JVM has begun to shut down, once it has or the consoles have gone. */
    private synchronized boolean awaitEnd() {
        while (!consoles.isEmpty() && !shuttingDown) {
            Clock.await(this, Clock.NEVER);
        }
        return shuttingDown;
    }

    /** The jobs stay held while the hooks close what they use, unless a hook of the app's may be waiting for one. */
    private void holdUnderHooks() {
        long until = Clock.now() + HOLD_UNDER_HOOKS;
        while (!hooksEnded) {
            pause(LONGEST_PAUSE);
            if (!agent.hookWaitsInApp()) {
                until = Clock.now() + HOLD_UNDER_HOOKS;
            } else if (Clock.now() >= until) {
                pools.release();
                return;
            }
        }
    }

    /** Reports whether another console has asked for a drain meanwhile. */
    private boolean undo() {
        quietSince = null;
        holding = false;
        pools.release();
        pools.reopen();
        usr2.forget();
        Classes.forget();
        synchronized (this) {
            running = !consoles.isEmpty();
            phase = Messages.RUNNING;
            return running;
        }
    }

    private synchronized void pause(long ms) {
        Clock.await(this, Clock.now() + ms);
    }
}
