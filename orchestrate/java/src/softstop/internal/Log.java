package softstop.internal;

/** Standard error, since logging frameworks close in shutdown hooks of their own. */
public final class Log {
    private Log() {}

    public static void say(String text) {
        System.err.println("softstop: " + text);
    }
}
