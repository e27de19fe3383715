package softstop.agent;

import java.util.HashMap;
import java.util.Map;
import softstop.internal.Clock;

/** Judges, from one look at all the pools after another, whether the JVM has finished its work. */
final class Quiet {
    enum Verdict {
        BUSY,
        /** Busy, and a backlog has fallen. */
        PROGRESS,
        /** Nothing was seen, but a task that hops between pools can slip past one look. */
        LOOK_AGAIN,
        QUIET,
        /** Tasks complete, and as many come. */
        FED,
    }

    /** A timer that is due within this time may be a retry, and is waited for. */
    static final long SOON = 3000;
    /** How long what may never end is waited for, after the last certain work. */
    private static final long PATIENCE = 1500;
    private static final long FED_AFTER = 3000;
    /** A framework's timer that ticks all the time must not keep two looks from ever agreeing. */
    private static final long AGREE_WITHIN = 500;

    private final Map<SeenPool, Backlog> backlogs = new HashMap<>();
    private long lastWork = Clock.now();
    private long timersUntil = Clock.now() + SOON;
    private boolean worked;
    private boolean periodicToo;
    private long lastProgress;
    private long completedAtProgress;
    private long calmSince;
    private long completedWhenCalm;

    /** Begins a wait. Until periodic jobs are held, one of them may always be running. */
    void begin(boolean waitForPeriodic) {
        periodicToo = waitForPeriodic;
        backlogs.clear();
        lastProgress = 0;
        calmSince = 0;
    }

    /** From now on, waits for nothing but certain work. */
    void losePatience() {
        lastWork = 0;
        timersUntil = 0;
    }

    /** Reports whether there has been any work but periodic jobs. */
    boolean worked() {
        return worked;
    }

    Verdict judge(Map<SeenPool, Tally> look) {
        long now = Clock.now();
        Tally all = new Tally();
        long backlog = 0;
        boolean fell = false;
        for (Map.Entry<SeenPool, Tally> entry : look.entrySet()) {
            Tally tally = entry.getValue();
            long tasks = tally.backlog() - tally.periodic;
            long count = periodicToo ? tally.backlog() : tasks;
            backlogs.putIfAbsent(entry.getKey(), new Backlog(count));
            fell |= backlogs.get(entry.getKey()).fell(count);
            backlog += count;
            worked |= tasks > 0 || tally.expecting;
            if (tasks > 0 && timersUntil != 0) {
                lastWork = now;
                timersUntil = entry.getKey().holdsTimers() ? timersUntil : now + SOON;
            }
            merge(all, tally);
        }
        boolean patient = all.unsure > 0 && now < lastWork + PATIENCE;
        if (backlog == 0 && !all.closing && !all.expecting && !patient && all.nextDue > timersUntil) {
            return calm(all, now);
        }
        calmSince = 0;
        if (fell || all.closing || lastProgress == 0) {
            lastProgress = now;
            completedAtProgress = all.completed;
            return fell || all.batch ? Verdict.PROGRESS : Verdict.BUSY;
        }
        boolean longTask = all.oldest < now - FED_AFTER / 2 || periodicToo && all.periodic > 0;
        boolean fed = now > lastProgress + FED_AFTER && all.completed > completedAtProgress && !longTask;
        return fed ? Verdict.FED : Verdict.BUSY;
    }

    private static void merge(Tally all, Tally tally) {
        all.completed += tally.completed;
        all.periodic += tally.periodic;
        all.unsure += tally.unsure;
        all.oldest = Math.min(all.oldest, tally.oldest);
        all.nextDue = Math.min(all.nextDue, tally.nextDue);
        all.moving |= tally.moving;
        all.expecting |= tally.expecting;
        all.closing |= tally.closing;
        all.batch |= tally.batch;
    }

    private Verdict calm(Tally all, long now) {
        boolean first = calmSince == 0;
        boolean unchanged = !first && !all.moving && all.completed == completedWhenCalm;
        calmSince = first ? now : calmSince;
        completedWhenCalm = all.moving ? -1 : all.completed;
        return unchanged || now > calmSince + AGREE_WITHIN ? Verdict.QUIET : Verdict.LOOK_AGAIN;
    }
}
