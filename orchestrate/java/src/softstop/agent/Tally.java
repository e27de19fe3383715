package softstop.agent;

import softstop.internal.Clock;
import softstop.internal.Counts;
import softstop.internal.Threads;

/** One look at a pool. */
final class Tally {
    /** The tasks that run, those of them that are periodic jobs, and the tasks that wait or have ended. */
    long active, periodic, queued, completed;
    /** The threads that are taken by what is no work, or may be none. */
    long loops, unsure;
    /** Some of its work is a client's request. */
    boolean serving;
    /** Where one of the unsure ones is. */
    String unsureAt;
    /** When the oldest task that runs was first seen. */
    long oldest = Clock.NEVER;
    /** When the next of the app's timers that do not repeat is due. */
    long nextDue = Clock.NEVER;
    /** A thread is between tasks, or the pool could not be read, so that a task may have been missed. */
    boolean moving;
    /** A client that has just had an answer is likely to ask again. */
    boolean expecting;
    /** An intake has yet to close, or a job has yet to have its last run. */
    boolean closing;
    /** What it is closing on is a batch of messages, which is sure to end though its progress does not show. */
    boolean batch;

    void add(Work work, StackTraceElement[] stack, long since) {
        if (work.isWork()) {
            active++;
            serving |= Work.isRequest(stack);
            periodic += work == Work.PERIODIC ? 1 : 0;
            oldest = work == Work.PERIODIC ? oldest : Math.min(oldest, since);
        } else if (work == Work.UNSURE) {
            unsure++;
            unsureAt = Threads.where(stack);
        } else if (work == Work.LOOP) {
            loops++;
        }
    }

    Counts counts() {
        return new Counts(active, queued, completed);
    }

    /** A queue behind nothing but loops never moves. */
    boolean blocked() {
        return active == 0 && loops + unsure > 0;
    }

    /** The work that waiting can see done. */
    long backlog() {
        return blocked() ? 0 : active + queued;
    }
}
