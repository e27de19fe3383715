package softstop.internal;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;

/**
 * The one thread in a JVM that reads every source and tells every console. It sleeps while no console is connected.
 * Copies of this jar in other class loaders find it by its name: a system property that is no string would break
 * apps that list or store their properties.
 */
final class Hub extends Thread implements BiConsumer<String, Object> {
    private static final String NAME = "softstop-report";
    private static final int MAX_CLIENTS = 64;
    private static final long RUNNING_TICK = 100, STOPPING_TICK = 25, LONGEST_TICK = 500, PUBLISH_LIMIT = 2000;
    private static final List<String> PHASES = Arrays.asList(
            Messages.RUNNING, Messages.DRAINING, Messages.DRAINED, Messages.TERMINATING, Messages.DONE);

    private final List<Object> sources = new CopyOnWriteArrayList<>();
    private final List<Client> clients = new CopyOnWriteArrayList<>();
    private final Object lock = new Object();
    private Listener listener;
    private int present;
    private long requested;
    private long served;
    private boolean stalled;
    private String phase = Messages.RUNNING;

    private Hub(ThreadGroup group) {
        super(group, NAME);
    }

    @SuppressWarnings("unchecked")
    static BiConsumer<String, Object> find() {
        // A string literal is the same object in every class loader.
        synchronized (NAME) {
            for (Thread thread : Threads.all()) {
                if (thread instanceof BiConsumer && thread.getName().equals(NAME)) {
                    return (BiConsumer<String, Object>) thread;
                }
            }
            Hub hub = new Hub(Threads.root());
            Threads.startDaemon(hub);
            return hub;
        }
    }

    @Override
    public void accept(String command, Object argument) {
        switch (command) {
            case "join":
            case "observe":
                synchronized (lock) {
                    sources.add(command.equals("join") ? 0 : sources.size(), argument);
                    present++;
                }
                break;
            case "listen":
                listen();
                break;
            case "connect":
                try {
                    add(Client.onFifos(this, (String) argument));
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
                break;
            case "publish":
                publish();
                break;
            case "extend":
                for (Client client : clients) {
                    client.send("extend", Json.line(Messages.of("extend", "ms", argument)));
                }
                break;
            case "leave":
                leave();
                break;
            default:
                // A later version of this jar may know more commands.
        }
    }

    private void listen() {
        synchronized (lock) {
            if (listener == null) {
                listener = new Listener(this);
                listener.open();
            }
        }
    }

    void add(Client client) {
        if (clients.size() >= MAX_CLIENTS) {
            client.close();
            return;
        }
        synchronized (lock) {
            clients.add(client);
            requested++;
            lock.notifyAll();
        }
        client.start();
    }

    void remove(Client client) {
        clients.remove(client);
        request(client, Collections.singletonMap("type", Messages.RESUME));
    }

    /** Passes a console's request to the agent, which is the only source that takes any. */
    @SuppressWarnings("unchecked")
    void request(Client client, Map<String, String> message) {
        for (Object source : sources) {
            if (source instanceof BiConsumer) {
                ((BiConsumer<Object, Map<String, String>>) source).accept(client, message);
            }
        }
    }

    @SuppressWarnings("unchecked")
    void stage(String stage, long ms) {
        for (Object source : sources) {
            ((ObjLongConsumer<String>) source).accept(stage, ms);
        }
    }

    /** Reading a pool takes the app's locks, so only this thread does it, and no caller waits for it for long. */
    void publish() {
        synchronized (lock) {
            long wanted = ++requested;
            lock.notifyAll();
            long limit = Clock.now() + PUBLISH_LIMIT;
            while (served < wanted && !stalled) {
                stalled = !Clock.await(lock, limit);
            }
        }
    }

    private void leave() {
        publish();
        synchronized (lock) {
            if (--present > 0) {
                return;
            }
            if (listener != null) {
                listener.close();
            }
        }
        // The JVM waits 300 ms at its exit for any thread that is blocked in a native call.
        for (Client client : clients) {
            client.finish();
        }
    }

    @Override
    public void run() {
        long next = 0;
        long costBefore = 0;
        while (true) {
            long serving;
            synchronized (lock) {
                while (requested == served && Clock.await(lock, clients.isEmpty() ? Clock.NEVER : next)) {
                    // Until asked, or the next tick.
                }
                serving = requested;
            }
            long start = Clock.now();
            try {
                // A console that connects during this pass may be owed newer state, and gets the next one.
                List<Client> audience = new ArrayList<>(clients);
                Map<String, Map<String, Object>> state = read();
                for (Client client : audience) {
                    client.update(state);
                }
            } catch (RuntimeException | Error e) {
                // Such as running out of memory. It must not reach the app's handler, which may end the JVM.
            }
            // On a JVM with very many threads, reading slows down rather than take over a core. One slow pass,
            // such as the first, which loads classes, is no sign of that.
            long cost = Clock.now() - start;
            long tick = phase.equals(Messages.RUNNING) ? RUNNING_TICK : STOPPING_TICK;
            next = Clock.now() + Math.min(LONGEST_TICK, Math.max(tick, 10 * Math.min(cost, costBefore)));
            costBefore = cost;
            synchronized (lock) {
                served = serving;
                stalled = false;
                lock.notifyAll();
            }
        }
    }

    /** Returns the whole state by key, in the order that a new console gets it: hello first and the phase last. */
    @SuppressWarnings("unchecked")
    private Map<String, Map<String, Object>> read() {
        List<Map<String, Object>> messages = new ArrayList<>();
        for (Object source : sources) {
            ((Consumer<List<Map<String, Object>>>) source).accept(messages);
        }
        Map<String, Map<String, Object>> state = new LinkedHashMap<>();
        Map<String, Object> hello = Messages.of("hello", "version", 1L);
        state.put("hello", hello);
        List<Integer> phases = new ArrayList<>();
        for (Map<String, Object> message : messages) {
            Object type = message.get("type");
            if (type.equals("hello")) {
                for (Map.Entry<String, Object> field : message.entrySet()) {
                    hello.putIfAbsent(field.getKey(), field.getValue());
                }
            } else if (type.equals("phase")) {
                phases.add(PHASES.indexOf(message.get("phase")));
            } else {
                Object name = message.get("name");
                for (int n = 2; state.putIfAbsent(type + " " + message.get("name"), message) != null; n++) {
                    message.put("name", name + " #" + n);
                }
            }
        }
        phase = PHASES.get(Collections.min(phases));
        state.put("phase " + phase, Messages.phase(phase));
        return state;
    }
}
