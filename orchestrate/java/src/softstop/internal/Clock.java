package softstop.internal;

/** Milliseconds that never go back, and that are always well above 0, so that 0 can mean "long ago". */
public final class Clock {
    /** Later than any deadline, yet safe to add to. */
    public static final long NEVER = Long.MAX_VALUE / 1024;

    private static final long ORIGIN = System.nanoTime() - 86_400_000_000_000L;

    private Clock() {}

    public static long now() {
        return (System.nanoTime() - ORIGIN) / 1_000_000;
    }

    /** Waits on a monitor that the caller holds, until notified or the time comes. Returns false once it has come. */
    public static boolean await(Object monitor, long until) {
        long left = until - now();
        try {
            if (left > 0) {
                monitor.wait(left);
            }
        } catch (InterruptedException ignored) {
            // Apps interrupt threads that are not theirs. These waits end by their own conditions.
        }
        return left > 0;
    }
}
