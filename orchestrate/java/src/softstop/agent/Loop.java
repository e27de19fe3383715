package softstop.agent;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/** A loop in a method. Its code tells a task that is slow from one that is not meant to end, as no stack can. */
final class Loop {
    /** What a frame is in the middle of. A later one says more than an earlier. */
    enum Shape {
        /** No loop, or one that counts or tests its way to an end. */
        ENDS,
        /** A loop that ends with its input, which may be a file or a connection that stays open. */
        READS,
        /** A loop that waits for a flag such as "done", which may stand for a result or for the app's end. */
        AWAITS,
        /** A loop that only a stop ends, or a sleep of an hour or more. */
        ENDLESS,
        /** A loop that waits on a queue for its next piece of work. */
        TAKES,
    }

    private static final long HOUR = 3_600_000;
    private static final String[] STOP_WORDS = {"run", "stop", "shut", "clos", "interrupt", "activ", "terminat", "open", "start", "cancel"};
    private static final String[] RESULT_WORDS = {"done", "finish", "complete", "ready"};

    private final Bytecode code;
    private final int head;
    private final int end;
    /** The branches that test a flag. */
    private final Set<Integer> flagTests = new HashSet<>();
    private final Map<Integer, Boolean> stays = new HashMap<>();

    private Loop(Bytecode code, int head, int end) {
        this.code = code;
        this.head = head;
        this.end = end;
    }

    static Shape at(byte[] classFile, String method, int line) {
        Shape shape = Shape.ENDS;
        for (Bytecode code : Bytecode.of(classFile, method)) {
            Map<Integer, Integer> ends = new HashMap<>();
            for (int pc = 0; pc < code.length; pc = code.next(pc)) {
                if (code.isOnLine(pc, line) && sleepsLong(code, pc)) {
                    shape = more(shape, Shape.ENDLESS);
                }
                for (int target : code.successors(pc)) {
                    if (target <= pc) {
                        ends.put(target, pc);
                    }
                }
            }
            for (Map.Entry<Integer, Integer> loop : ends.entrySet()) {
                shape = more(shape, new Loop(code, loop.getKey(), loop.getValue()).shape(line));
            }
        }
        return shape;
    }

    static Shape more(Shape one, Shape other) {
        return one.compareTo(other) > 0 ? one : other;
    }

    private static boolean sleepsLong(Bytecode code, int pc) {
        return code.longConstant(pc) >= HOUR && code.member(code.next(pc)).startsWith("java/lang/Thread.sleep:");
    }

    private Shape shape(int line) {
        boolean holdsLine = false;
        boolean awaitsResult = false;
        Shape shape = Shape.ENDS;
        String lastMember = "";
        for (int pc = head; pc <= end; pc = code.next(pc)) {
            holdsLine |= code.isOnLine(pc, line);
            String member = code.member(pc);
            if (takes(member)) {
                shape = Shape.TAKES;
            } else if (member.startsWith("java/io/") && member.contains(".read")) {
                shape = more(shape, Shape.READS);
            }
            if (code.successors(pc).length == 2 && isFlag(lastMember)) {
                flagTests.add(pc);
                awaitsResult |= hasWord(lastMember, RESULT_WORDS);
            }
            // A latch's count is compared with 0 in two more instructions.
            boolean comparing = member.isEmpty() && lastMember.contains("Latch.getCount:") && code.successors(pc).length == 1;
            lastMember = comparing ? lastMember : member;
        }
        if (!holdsLine) {
            return Shape.ENDS;
        }
        return stays(head) ? more(shape, awaitsResult ? Shape.AWAITS : Shape.ENDLESS) : shape;
    }

    private static boolean takes(String member) {
        boolean ofQueue = member.contains("Queue.") || member.contains("Deque.");
        boolean timedPoll = member.contains(".poll") && member.contains("TimeUnit");
        return ofQueue && (member.contains(".take") || timedPoll);
    }

    private static boolean isFlag(String member) {
        if (member.endsWith(":Z") || member.contains("AtomicBoolean.get:") || member.contains("CountDownLatch.")) {
            return true;
        }
        // Java 8 reads an outer class's private field through such a method.
        if (member.endsWith(")Z") && member.contains(".access$")) {
            return true;
        }
        boolean stateConstant = member.contains(":L");
        return (member.endsWith(")Z") || stateConstant) && hasWord(member, STOP_WORDS);
    }

    private static boolean hasWord(String member, String[] words) {
        String name = member.substring(member.indexOf('.'), member.indexOf(':')).toLowerCase(Locale.ROOT);
        for (String word : words) {
            if (name.contains(word)) {
                return true;
            }
        }
        return false;
    }

    /** Reports whether the code never leaves the loop from here, as long as no flag changes and nothing is thrown. */
    private boolean stays(int pc) {
        if (pc < head || pc > end || code.returns(pc)) {
            return false;
        }
        Boolean known = stays.putIfAbsent(pc, true);
        if (known != null) {
            return known;
        }
        int[] successors = code.successors(pc);
        int staying = 0;
        for (int next : successors) {
            staying += stays(next) ? 1 : 0;
        }
        boolean result = flagTests.contains(pc) ? staying > 0 : staying == successors.length;
        stays.put(pc, result);
        return result;
    }
}
