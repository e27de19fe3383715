package softstop.agent;

import softstop.internal.Clock;

/** Tells a pool's backlog that falls from one that goes up and down because something still feeds it. */
final class Backlog {
    private static final long WINDOW = 1000;

    private long least;
    private long windowEnds = Clock.now() + WINDOW;
    private long low;
    private long high;
    private long lowBefore = -1;

    Backlog(long first) {
        least = first;
        low = first;
        high = first;
    }

    /** Takes a count, and reports whether it is the least so far, or ends a whole second spent below the one before. */
    boolean fell(long count) {
        boolean fell = count < least;
        least = Math.min(least, count);
        low = Math.min(low, count);
        high = Math.max(high, count);
        if (Clock.now() >= windowEnds) {
            fell |= high <= lowBefore && low < lowBefore;
            lowBefore = low;
            low = count;
            high = count;
            windowEnds = Clock.now() + WINDOW;
        }
        return fell;
    }
}
