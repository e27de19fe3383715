package softstop.internal;

/** A pool's tasks at one moment. */
public final class Counts {
    public static final Counts NONE = new Counts(0, 0, 0);

    public final long active;
    public final long queued;
    public final long completed;

    public Counts(long active, long queued, long completed) {
        this.active = active;
        this.queued = queued;
        this.completed = completed;
    }

    public long work() {
        return active + queued;
    }
}
