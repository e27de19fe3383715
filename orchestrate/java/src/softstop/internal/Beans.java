package softstop.internal;

import java.util.List;
import java.util.Map;

/** How far the close of some Spring contexts has come, by the beans that are left to destroy. */
public final class Beans {
    private long total;
    private long left;

    public void count(List<?> contexts) {
        left = 0;
        for (Object context : contexts) {
            Object disposable = Fields.get(context, "beanFactory", "disposableBeans");
            left += disposable instanceof Map ? ((Map<?, ?>) disposable).size() : 0;
        }
        total = Math.max(total, left);
    }

    public long total() {
        return total;
    }

    /** Spring takes a bean off its list before it destroys it. */
    public long destroyed() {
        return Math.max(0, total - left - 1);
    }
}
