package softstop.internal;

import java.util.LinkedHashMap;
import java.util.Map;

/** The messages of the report protocol. They are plain maps because they pass between class loaders. */
public final class Messages {
    /** The phases. */
    public static final String RUNNING = "running", DRAINING = "draining", DRAINED = "drained",
            TERMINATING = "terminating", DONE = "done";
    /** The states of a pool, with DRAINING and DONE. */
    public static final String OPEN = "open", CANCELLING = "cancelling", STUCK = "stuck";
    /** The states of a hook, with RUNNING and DONE. */
    public static final String PENDING = "pending", FAILED = "failed", TIMEOUT = "timeout";
    /** The stages that an app is told of. */
    public static final String DRAIN = "drain", TERMINATE = "terminate";
    /** What a console asks of the agent: to drain the JVM, and to undo that. */
    public static final String QUIESCE = "quiesce", RESUME = "resume";
    /** The key under which a library's pool carries an AtomicReference to its executor, for the agent. */
    public static final String EXECUTOR = "executor";

    private static final int MAX_TEXT = 500;

    private Messages() {}

    public static Map<String, Object> of(String type, Object... fields) {
        Map<String, Object> message = new LinkedHashMap<>();
        message.put("type", type);
        for (int i = 0; i < fields.length; i += 2) {
            message.put((String) fields[i], fields[i + 1]);
        }
        return message;
    }

    public static Map<String, Object> phase(String phase) {
        return of("phase", "phase", phase);
    }

    public static Map<String, Object> pool(String name, String state, Counts counts, long dropped) {
        return of("pool", "name", clip(name), "state", state, "active", counts.active, "queued", counts.queued,
                "completed", counts.completed, "dropped", dropped);
    }

    public static Map<String, Object> hook(String name, String state, long done, long total, String detail, long ms) {
        return of("hook", "name", clip(name), "state", state, "done", done, "total", total,
                "detail", clip(detail), "ms", ms);
    }

    public static String clip(String text) {
        return text == null || text.length() <= MAX_TEXT ? text : text.substring(0, MAX_TEXT);
    }
}
