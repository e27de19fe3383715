package softstop.agent;

import java.util.HashMap;
import java.util.Map;

/** Gives out each name once, since a message replaces the earlier one of its name. */
final class Names {
    private static final int MAX_REMEMBERED = 10_000;

    private final Map<String, Integer> uses = new HashMap<>();

    String unique(String name) {
        if (uses.size() > MAX_REMEMBERED) {
            uses.clear();
        }
        int use = uses.getOrDefault(name, 0) + 1;
        uses.put(name, use);
        return use == 1 ? name : name + " #" + use;
    }

    /** Returns a thread's name without its number: "pool-1" for "pool-1-thread-3". */
    static String stem(String name) {
        int end = name.length();
        while (end > 0 && Character.isDigit(name.charAt(end - 1))) {
            end--;
        }
        while (end > 0 && "-_#. ".indexOf(name.charAt(end - 1)) >= 0) {
            end--;
        }
        String stem = name.substring(0, end);
        for (String word : new String[] {"-thread", "-worker"}) {
            if (stem.endsWith(word) && (stem.startsWith("pool-") || stem.startsWith("ForkJoinPool"))) {
                return stem.substring(0, end - word.length());
            }
        }
        return stem;
    }
}
