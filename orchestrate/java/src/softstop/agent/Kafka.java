package softstop.agent;

import java.util.HashSet;
import java.util.Set;
import softstop.internal.Clock;
import softstop.internal.Fields;

/**
 * A Kafka consumer, under Spring or on its own. Its public pause() throws while another thread polls, so its partitions
 * are paused beneath it. It has handled all that it took once it polls again, and then its offsets can be committed.
 */
final class Kafka extends Intake {
    private static final long COMMIT_TIME = 2000;
    /** A rebalance resumes a partition too. */
    private static final int MAX_RESUMES = 3;

    private final Set<Object> paused = new HashSet<>();
    private Object deadlineAtPause;
    private Object deadlineAtCommit;
    private long commitAskedAt;
    private int resumes;

    Kafka(Object coordinator) {
        super(coordinator, "a Kafka consumer");
    }

    @Override
    boolean consumes() {
        return true;
    }

    @Override
    void shut(boolean gated) throws ReflectiveOperationException {
        synchronized (paused) {
            resumes = 0;
            pause();
            awaitPoll();
        }
    }

    /** Reports whether any partition was still being read. A rebalance brings new ones. */
    private boolean pause() throws ReflectiveOperationException {
        Object subscriptions = Reflect.field(executor, "subscriptions");
        boolean any = false;
        boolean resumed = false;
        synchronized (subscriptions) {
            for (Object partition : Reflect.copy(Reflect.call(subscriptions, "assignedPartitions"))) {
                if (Reflect.call(subscriptions, "isPaused", partition).equals(false)) {
                    Reflect.call(subscriptions, "pause", partition);
                    resumed |= !paused.add(partition);
                    any = true;
                }
            }
        }
        if (resumed && ++resumes > MAX_RESUMES) {
            throw new IllegalStateException("the app resumes its partitions, as Kafka Streams does");
        }
        return any;
    }

    private void awaitPoll() throws ReflectiveOperationException {
        deadlineAtPause = pollDeadline();
        commitAskedAt = 0;
    }

    /** Each round of a poll moves this. */
    private Object pollDeadline() throws ReflectiveOperationException {
        return Reflect.field(executor, "heartbeat", "pollTimer", "deadlineMs");
    }

    /** Ends the network wait of a poll, which then goes round once more. Unlike the consumer's wakeup(), it throws nothing. */
    private void nudge() throws ReflectiveOperationException {
        Reflect.call(Reflect.field(executor, "client", "client"), "wakeup");
    }

    @Override
    void countOwn(Tally tally) throws ReflectiveOperationException {
        synchronized (paused) {
            if (!isClosed() || !isInGroup()) {
                return;
            }
            if (pause()) {
                awaitPoll();
            }
            tally.batch = pollDeadline().equals(deadlineAtPause);
            if (tally.batch || !committed()) {
                tally.closing = true;
                nudge();
            }
        }
    }

    /** One that was closed, or was left without a poll for too long, is out. */
    private boolean isInGroup() throws ReflectiveOperationException {
        return Reflect.field(executor, "state").toString().equals("STABLE") && Reflect.field(executor, "heartbeatThread") != null;
    }

    /** A consumer that commits by the clock, and is never closed, would leave its last seconds to be handled again. */
    private boolean committed() throws ReflectiveOperationException {
        Object timer = Fields.get(executor, "nextAutoCommitTimer");
        if (timer == null) {
            return true;
        }
        if (commitAskedAt == 0) {
            commitAskedAt = Clock.now();
            Reflect.set(timer, "deadlineMs", 0L);
        }
        Number inFlight = (Number) Fields.get(executor, "inFlightAsyncCommits");
        boolean sent = !Reflect.field(timer, "deadlineMs").equals(0L);
        if (!sent) {
            deadlineAtCommit = pollDeadline();
        }
        boolean answered = sent && !pollDeadline().equals(deadlineAtCommit) && (inFlight == null || inFlight.intValue() == 0);
        return answered || Clock.now() > commitAskedAt + COMMIT_TIME;
    }

    @Override
    void open() throws ReflectiveOperationException {
        Object subscriptions = Reflect.field(executor, "subscriptions");
        synchronized (paused) {
            for (Object partition : paused) {
                synchronized (subscriptions) {
                    if (Reflect.call(subscriptions, "isAssigned", partition).equals(true)) {
                        Reflect.call(subscriptions, "resume", partition);
                    }
                }
            }
            paused.clear();
        }
        nudge();
    }
}
