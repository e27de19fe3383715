package softstop.internal;

import java.lang.management.LockInfo;
import java.lang.management.ManagementFactory;
import java.lang.management.MonitorInfo;
import java.lang.management.ThreadInfo;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** A thread dump in HotSpot's layout. Objects are known by their identity hash, where HotSpot prints an address. */
final class Stacks {
    private static final int MAX_FRAMES = 1024;

    private final Map<Long, ThreadInfo> infos = new LinkedHashMap<>();

    private Stacks() {}

    /** Returns a dump that takes at most limit bytes as a JSON string. */
    static String dump(int limit) {
        return new Stacks().write(limit);
    }

    private String write(int limit) {
        ThreadMXBean bean = ManagementFactory.getThreadMXBean();
        // Listing the owned synchronizers would walk the whole heap.
        for (ThreadInfo info : bean.dumpAllThreads(true, false)) {
            infos.put(info.getThreadId(), info);
        }
        Map<Long, Thread> threads = new HashMap<>();
        for (Thread thread : Threads.all()) {
            threads.put(thread.getId(), thread);
        }
        List<String> parts = new ArrayList<>();
        for (ThreadInfo info : infos.values()) {
            parts.add(thread(info, threads.get(info.getThreadId())));
        }

        String deadlocks = deadlocks(bean.findDeadlockedThreads(), limit / 2);
        String title = "Full thread dump " + System.getProperty("java.vm.name") + " (" + System.getProperty("java.vm.version")
                + " " + System.getProperty("java.vm.info") + "):\n\n";
        return title + fit(parts, limit - size(title) - size(deadlocks)) + deadlocks;
    }

    private static int size(String text) {
        return Json.quote(new StringBuilder(), text).length();
    }

    /** Keeps the order, by which a reader tells shutdown hooks. The workers of pools are the first to be left out. */
    private static String fit(List<String> parts, int room) {
        boolean[] kept = new boolean[parts.size()];
        room -= 100;
        for (boolean workers : new boolean[] {false, true}) {
            for (int i = 0; i < kept.length; i++) {
                if (parts.get(i).contains(".runWorker(") == workers && size(parts.get(i)) <= room) {
                    room -= size(parts.get(i));
                    kept[i] = true;
                }
            }
        }
        StringBuilder out = new StringBuilder();
        int leftOut = 0;
        for (int i = 0; i < kept.length; i++) {
            out.append(kept[i] ? parts.get(i) : "");
            leftOut += kept[i] ? 0 : 1;
        }
        return leftOut == 0 ? out.toString() : out + "(" + leftOut + " more left out)\n\n";
    }

    private static String thread(ThreadInfo info, Thread thread) {
        Thread.State state = info.getThreadState();
        String doing = state == Thread.State.RUNNABLE ? "runnable" : state == Thread.State.BLOCKED ? "waiting for monitor entry"
                : inWait(info) ? "in Object.wait()" : "waiting on condition";
        return "\"" + info.getThreadName() + "\" #" + info.getThreadId() + (thread != null && thread.isDaemon() ? " daemon" : "")
                + " prio=" + (thread == null ? Thread.NORM_PRIORITY : thread.getPriority())
                + " tid=" + hex(info.getThreadId()) + " nid=0x0 " + doing + "\n   java.lang.Thread.State: " + state + "\n"
                + frames(info) + "\n";
    }

    private static boolean inWait(ThreadInfo info) {
        StackTraceElement[] stack = info.getStackTrace();
        return stack.length > 0 && stack[0].getClassName().equals("java.lang.Object");
    }

    private static String frames(ThreadInfo info) {
        StringBuilder out = new StringBuilder();
        StackTraceElement[] stack = info.getStackTrace();
        for (int depth = 0; depth < Math.min(stack.length, MAX_FRAMES); depth++) {
            StackTraceElement frame = stack[depth];
            // From Java 9 on, a frame's own text starts with its class loader and module, and HotSpot's does not.
            out.append("\tat ").append(new StackTraceElement(frame.getClassName(), frame.getMethodName(),
                    frame.getFileName(), frame.getLineNumber())).append('\n');
            if (depth == 0 && info.getLockInfo() != null) {
                out.append(lock(info.getThreadState() == Thread.State.BLOCKED ? "waiting to lock"
                        : inWait(info) ? "waiting on" : "parking to wait for ", info.getLockInfo()));
            }
            for (MonitorInfo held : info.getLockedMonitors()) {
                if (held.getLockedStackDepth() == depth) {
                    out.append(lock("locked", held));
                }
            }
        }
        return out.toString();
    }

    private static String lock(String verb, LockInfo lock) {
        return "\t- " + verb + " <" + hex(lock.getIdentityHashCode()) + "> (a " + lock.getClassName() + ")\n";
    }

    private static String hex(long number) {
        String digits = Long.toHexString(number);
        return "0x0000000000000000".substring(0, 18 - digits.length()) + digits;
    }

    private String deadlocks(long[] deadlocked, int room) {
        List<String> found = new ArrayList<>();
        Set<Long> seen = new HashSet<>();
        for (long id : deadlocked == null ? new long[0] : deadlocked) {
            List<ThreadInfo> chain = new ArrayList<>();
            ThreadInfo info = infos.get(id);
            for (; info != null && seen.add(info.getThreadId()); info = infos.get(info.getLockOwnerId())) {
                chain.add(info);
            }
            if (chain.contains(info)) {
                found.add(cycle(chain.subList(chain.indexOf(info), chain.size())));
            }
        }
        return found.isEmpty() ? "" : fit(found, room) + "Found " + found.size() + (found.size() == 1 ? " deadlock.\n" : " deadlocks.\n");
    }

    private static String cycle(List<ThreadInfo> cycle) {
        StringBuilder out = new StringBuilder("Found one Java-level deadlock:\n=============================\n");
        StringBuilder stacks = new StringBuilder();
        for (ThreadInfo info : cycle) {
            String address = hex(info.getLockInfo().getIdentityHashCode());
            String type = info.getLockInfo().getClassName();
            String name = "\"" + info.getThreadName() + "\":\n";
            out.append(name).append(info.getThreadState() == Thread.State.BLOCKED
                    ? "  waiting to lock monitor " + address + " (object " + address + ", a " + type
                    : "  waiting for ownable synchronizer " + address + ", (a " + type)
                    .append("),\n  which is held by \"").append(info.getLockOwnerName()).append("\"\n\n");
            stacks.append(name).append(frames(info));
        }
        return out + "Java stack information for the threads listed above:\n===================================================\n" + stacks + "\n";
    }
}
