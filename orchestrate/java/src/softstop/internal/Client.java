package softstop.internal;

import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.OpenOption;
import java.nio.file.Paths;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * One console. Only its own two threads ever block on it. While it is slow, a newer message takes the place of the
 * unsent one with the same key, so it costs bounded memory and still ends on the true state.
 */
final class Client {
    private static final int MAX_LINE = 1 << 20;
    private static final int MAX_UNSENT = 100_000;
    private static final long STALLED_AFTER = 250, FLUSH_LIMIT = 1000, LONGEST_STAGE = 366L * 86_400_000;

    private final Hub hub;
    private final ReadableByteChannel in;
    private final WritableByteChannel out;
    private final Map<String, String> unsent = new LinkedHashMap<>();
    private Map<String, Map<String, Object>> told = new HashMap<>();
    private long writingSince;
    private boolean finished;
    private boolean closed;

    Client(Hub hub, ReadableByteChannel in, WritableByteChannel out) {
        this.hub = hub;
        this.in = in;
        this.out = out;
    }

    static Client onFifos(Hub hub, String path) throws IOException {
        FileChannel in = openFifo(path + ".in", READ);
        try {
            return new Client(hub, in, openFifo(path + ".out", WRITE));
        } catch (IOException e) {
            in.close();
            throw e;
        }
    }

    /** Opening one end waits for the other, for ever if the console has gone, unless both are held meanwhile. */
    private static FileChannel openFifo(String path, OpenOption end) throws IOException {
        FileChannel both = FileChannel.open(Paths.get(path), READ, WRITE);
        try {
            return FileChannel.open(Paths.get(path), end);
        } finally {
            both.close();
        }
    }

    void start() {
        serve("softstop-read", true);
        serve("softstop-write", false);
    }

    private void serve(String name, final boolean reads) {
        Threads.startDaemon(new Thread(Threads.root(), name) {
            @Override
            public void run() {
                try {
                    if (reads) {
                        read();
                    } else {
                        write();
                    }
                } catch (IOException | RuntimeException | Error gone) {
                    // A console that fails is no concern of the app's.
                }
                if (!reads || !isFinished()) {
                    close();
                }
            }
        });
    }

    /** Queues what has changed since the last call. */
    synchronized void update(Map<String, Map<String, Object>> state) {
        for (Map.Entry<String, Map<String, Object>> old : told.entrySet()) {
            Map<String, Object> was = old.getValue();
            // The protocol cannot withdraw a hook that the app has removed, and one left pending would count as lost.
            if (!state.containsKey(old.getKey()) && was.containsKey("state") && !Messages.DONE.equals(was.get("state"))) {
                send(old.getKey(), Json.line(Messages.of((String) was.get("type"), "name", was.get("name"), "state", Messages.DONE)));
            }
        }
        for (Map.Entry<String, Map<String, Object>> now : state.entrySet()) {
            if (differs(told.get(now.getKey()), now.getValue())) {
                send(now.getKey(), Json.line(now.getValue()));
            }
        }
        told = state;
    }

    /** The passing of time alone is no news. */
    private static boolean differs(Map<String, Object> was, Map<String, Object> now) {
        if (was == null) {
            return true;
        }
        Map<String, Object> aged = new HashMap<>(was);
        aged.replace("ms", now.get("ms"));
        return !aged.equals(now);
    }

    synchronized void send(String key, String line) {
        unsent.put(key, line);
        notifyAll();
        if (unsent.size() > MAX_UNSENT) {
            close();
        }
    }

    private void write() throws IOException {
        while (true) {
            StringBuilder lines = new StringBuilder();
            synchronized (this) {
                writingSince = 0;
                notifyAll();
                // Nothing may go before the hello.
                while (!closed && (unsent.isEmpty() || told.isEmpty())) {
                    Clock.await(this, Clock.NEVER);
                }
                if (closed) {
                    return;
                }
                String hello = unsent.remove("hello");
                lines.append(hello == null ? "" : hello);
                for (String line : unsent.values()) {
                    lines.append(line);
                }
                unsent.clear();
                writingSince = Clock.now();
            }
            ByteBuffer bytes = ByteBuffer.wrap(lines.toString().getBytes(StandardCharsets.ISO_8859_1));
            while (bytes.hasRemaining()) {
                out.write(bytes);
            }
        }
    }

    private void read() throws IOException {
        byte[] chunk = new byte[4096];
        StringBuilder line = new StringBuilder();
        for (int n; (n = in.read(ByteBuffer.wrap(chunk))) >= 0; ) {
            for (int i = 0; i < n; i++) {
                if (chunk[i] == '\n') {
                    if (line.length() <= MAX_LINE) {
                        obey(Json.fields(line.toString()));
                    }
                    line = new StringBuilder();
                } else if (line.length() <= MAX_LINE) {
                    line.append((char) (chunk[i] & 0xff));
                }
            }
        }
        if (!isFinished()) {
            // A client that has only shut its sending side still gets its answers.
            hub.publish();
            flush();
        }
    }

    private void obey(Map<String, String> message) {
        String type = message.get("type");
        String stage = message.get("stage");
        if ("stacks".equals(type)) {
            send("stacks", Json.line(Messages.of("stacks", "text", stacks())));
        } else if (Messages.QUIESCE.equals(type) || Messages.RESUME.equals(type)) {
            hub.request(this, message);
        } else if ("stage".equals(type) && (Messages.DRAIN.equals(stage) || Messages.TERMINATE.equals(stage))) {
            double ms;
            try {
                ms = Double.parseDouble(message.getOrDefault("ms", "0"));
            } catch (NumberFormatException malformed) {
                return;
            }
            hub.stage(stage, Math.max(0, Math.min(LONGEST_STAGE, (long) ms)));
        }
    }

    private static String stacks() {
        try {
            return Stacks.dump(MAX_LINE - 100);
        } catch (NoClassDefFoundError e) {
            return "no thread dump: this runtime has no java.management module\n";
        }
    }

    /** Waits until everything is written, unless the console has stopped reading. */
    private synchronized boolean flush() {
        long limit = Clock.now() + FLUSH_LIMIT;
        while (!closed && (writingSince != 0 || !unsent.isEmpty())) {
            long until = writingSince == 0 ? limit : Math.min(limit, writingSince + STALLED_AFTER);
            if (Clock.now() >= until) {
                return false;
            }
            Clock.await(this, Math.min(until, Clock.now() + STALLED_AFTER));
        }
        return true;
    }

    private synchronized boolean isFinished() {
        return finished;
    }

    /** Sends what is left and stops reading. The console sees the end of the stream when the JVM exits. */
    void finish() {
        synchronized (this) {
            finished = true;
        }
        if (!flush()) {
            close();
        } else if (in instanceof SocketChannel) {
            try {
                ((SocketChannel) in).shutdownInput();
            } catch (IOException gone) {
                close();
            }
        } else {
            closeQuietly(in);
        }
    }

    void close() {
        synchronized (this) {
            closed = true;
            notifyAll();
        }
        hub.remove(this);
        closeQuietly(in);
        closeQuietly(out);
    }

    static void closeQuietly(Closeable channel) {
        try {
            channel.close();
        } catch (IOException ignored) {
            // It is of no more use either way.
        }
    }
}
