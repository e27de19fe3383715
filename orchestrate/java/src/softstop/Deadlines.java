package softstop;

import softstop.internal.Clock;
import softstop.internal.Messages;

/** Shares out the time before the kill between the drain, the wait for cancelled tasks and the stop hooks. */
final class Deadlines {
    private static final long CANCEL_WAIT = 2000, EXIT_MARGIN = 500, LATER_HOOKS = 5000;

    volatile long drainTimeout = 20_000;

    private long stoppedAt;
    private long need;
    private boolean hurried;
    private long drainEnds;
    private long killAt;
    private long terminateLength;

    synchronized void stage(String stage, long ms) {
        if (stage.equals(Messages.DRAIN)) {
            drainEnds = Clock.now() + ms;
        } else {
            killAt = Clock.now() + ms;
            terminateLength = Math.max(terminateLength, ms);
        }
    }

    /** The stop starts. Later calls change nothing. */
    synchronized void stop(long stopHooksNeed) {
        if (stoppedAt != 0) {
            return;
        }
        stoppedAt = Clock.now();
        need = CANCEL_WAIT + stopHooksNeed + EXIT_MARGIN;
        // A deadline that has passed is from a stop that was called off.
        if (killAt < stoppedAt) {
            killAt = 0;
            terminateLength = 0;
        }
    }

    synchronized boolean stopping() {
        return stoppedAt != 0;
    }

    /** Leaves the drain no more time. */
    synchronized void hurry() {
        hurried = true;
    }

    private boolean killIsDue() {
        return stoppedAt != 0 && killAt != 0;
    }

    /** Returns what the drain must leave of the terminate stage: all that the rest may need, up to half of it. */
    synchronized long reserve() {
        return killIsDue() ? Math.min(need, terminateLength / 2) : 0;
    }

    synchronized long cancelAt() {
        if (stoppedAt == 0) {
            return Clock.NEVER;
        }
        return hurried ? 0 : killIsDue() ? killAt - reserve() : Math.max(stoppedAt + drainTimeout, drainEnds);
    }

    synchronized long cancelWait() {
        return killIsDue() ? Math.min(CANCEL_WAIT, reserve() / 3) : CANCEL_WAIT;
    }

    /** Returns how long a console lets a drain hook run: for half of the drain, or until it stalls. It is 0 with no console. */
    synchronized long drainHookLimit(long started, long stalls) {
        return drainEnds < started ? 0 : Math.max((started + drainEnds) / 2, stalls);
    }

    /** Returns when a stop hook must give way, so that those after it, and the JVM's exit, come before the kill. */
    synchronized long stopHookLimit(long started, boolean othersWait) {
        if (!killIsDue()) {
            return Clock.NEVER;
        }
        long left = killAt - started;
        if (left <= 0) {
            // The kill is overdue, so it is paused or will not come.
            return Clock.NEVER;
        }
        return killAt - Math.min(EXIT_MARGIN, left / 4) - (othersWait ? Math.min(LATER_HOOKS, left / 4) : 0);
    }
}
