package softstop.agent;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import softstop.internal.Beans;
import softstop.internal.Fields;
import softstop.internal.Messages;
import softstop.internal.Threads;

/** Spring's shutdown hook, shown as the three steps in which it closes a context. */
final class SpringClose {
    private static final String[] STEPS = {"closed event", "lifecycle", "beans"};
    private static final int BEANS = 2;

    private final Object hook;
    /** When each step began, and then when the last one ended, in the hook's own time. */
    private final long[] began = new long[STEPS.length + 1];
    private final Beans beans = new Beans();
    private final List<Object> contexts = new ArrayList<>();
    private int step;

    private SpringClose(Object hook) {
        this.hook = hook;
    }

    /** Returns null unless this is the hook of a context, or Spring Boot's for all of its contexts. */
    static SpringClose of(Object hook) {
        String name = hook.getClass().getName();
        return name.startsWith("org.springframework.context.support.AbstractApplicationContext$")
                || name.equals("org.springframework.boot.SpringApplicationShutdownHook") ? new SpringClose(hook) : null;
    }

    /** Returns the contexts that such a hook has yet to close. */
    static List<Object> contexts(Object hook) {
        List<Object> contexts = Reflect.copy(Fields.get(hook, "contexts"));
        Object own = Fields.get(hook, "this$0");
        if (own != null) {
            contexts.add(own);
        }
        return contexts;
    }

    /** Boot takes a context off its list as the close begins, so each is remembered. */
    private void countBeans() {
        for (Object context : contexts(hook)) {
            if (!contexts.contains(context)) {
                contexts.add(context);
            }
        }
        beans.count(contexts);
    }

    private static int stepOf(StackTraceElement[] stack) {
        String spring = "org.springframework.";
        return Threads.calls(stack, spring, "destroyBeans") ? BEANS
                : Threads.calls(stack, spring + "context.support.DefaultLifecycleProcessor", "onClose") ? 1 : 0;
    }

    void report(List<Map<String, Object>> state, String name, String hookState, StackTraceElement[] stack, String detail, long ms) {
        countBeans();
        int reached = hookState.equals(Messages.DONE) ? STEPS.length : stepOf(stack);
        while (step < reached) {
            began[++step] = ms;
        }
        for (int i = 0; i < STEPS.length; i++) {
            long done = i != BEANS || step < BEANS ? 0 : step > BEANS ? beans.total() : beans.destroyed();
            state.add(Messages.hook(name + ": " + STEPS[i], i < step ? Messages.DONE : i == step ? hookState : Messages.PENDING,
                    done, i == BEANS ? beans.total() : 0, i == step ? detail : null, i > step ? 0 : (i < step ? began[i + 1] : ms) - began[i]));
        }
    }
}
