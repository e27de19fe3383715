package softstop.agent;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import softstop.internal.Clock;
import softstop.internal.Fields;

/**
 * The servers on one copy of Netty: HTTP, as under WebFlux, and gRPC. A listener is never closed, since apps wait for
 * that to end their main thread, and it could not be undone.
 */
final class Netty extends Intake {
    private static final String CLOSER = "softstop-close";
    /** How long a gRPC client has to answer the GOAWAY, until when it may begin calls. */
    private static final long GOAWAY_TIME = 1000;

    private final String prefix;
    private final List<Object> loops = new CopyOnWriteArrayList<>();
    private final List<Object> paused = new ArrayList<>();
    /** When each connection was told to end. */
    private final Map<Object, Long> told = new WeakHashMap<>();
    private long lastRequest;
    private volatile boolean hasClients;

    private Netty(Object loop, String prefix) {
        super(loop, prefix.startsWith("io.grpc.") ? "grpc" : "netty");
        this.prefix = prefix;
    }

    static void find(Object loop, Pools pools) {
        Class<?> type = loop.getClass();
        while (!type.getName().endsWith(".SingleThreadEventExecutor")) {
            type = type.getSuperclass();
        }
        for (SeenPool pool : pools.all()) {
            if (pool instanceof Netty && type.isInstance(pool.executor)) {
                ((Netty) pool).loops.add(loop);
                return;
            }
        }
        Netty netty = new Netty(loop, type.getName().substring(0, type.getName().indexOf("util.concurrent.")));
        netty.loops.add(loop);
        pools.add(netty);
    }

    /** Reads the loops' tables from outside: a task would put off the end of a loop that waits for a quiet period. */
    private List<Object> channels() {
        List<Object> channels = new ArrayList<>();
        for (Object loop : loops) {
            // From 4.2 on, a loop has a handler that holds registrations.
            Object handler = Fields.get(loop, "ioHandler");
            for (Object entry : entries(handler != null ? handler : loop)) {
                Object channel = handler != null ? Fields.get(entry, "handle", "this$0") : entry;
                if (Reflect.is(channel, ".AbstractChannel")) {
                    channels.add(channel);
                }
            }
        }
        return channels;
    }

    private static List<Object> entries(Object holder) {
        List<Object> entries = Reflect.copy(Fields.get(holder, "channels"));
        entries.addAll(Reflect.copy(Fields.get(holder, "registrations")));
        Selector selector = (Selector) Fields.get(holder, "selector");
        try {
            for (Object key : Reflect.copy(selector == null ? null : selector.keys())) {
                entries.add(((SelectionKey) key).attachment());
            }
        } catch (ClosedSelectorException stopped) {
            // It has no channels left.
        }
        return entries;
    }

    @Override
    boolean serves() {
        return hasClients;
    }

    @Override
    void shut(boolean gated) throws ReflectiveOperationException {
        for (Object channel : channels()) {
            boolean listens = Reflect.is(channel, "ServerSocketChannel");
            if (listens && !gated && Reflect.call(Reflect.call(channel, "config"), "isAutoRead").equals(true)) {
                paused.add(channel);
                Reflect.call(Reflect.call(channel, "config"), "setAutoRead", false);
            }
        }
    }

    @Override
    void open() throws ReflectiveOperationException {
        for (Object channel : paused) {
            Reflect.call(Reflect.call(channel, "config"), "setAutoRead", true);
        }
        paused.clear();
    }

    /** Connections are told to end as they are counted, since some are still in their handshake when the drain begins. */
    @Override
    void countOwn(Tally tally) throws ReflectiveOperationException {
        synchronized (told) {
            boolean anyHttp = false;
            for (Object channel : channels()) {
                if (Fields.get(channel, "parent") == null) {
                    continue;
                }
                for (Object context = Fields.get(channel, "pipeline", "head"); context != null; context = Fields.get(context, "next")) {
                    Object handler = Fields.get(context, "handler");
                    if (Reflect.is(handler, ".NettyServerHandler") && handler.getClass().getName().contains("grpc")) {
                        hasClients = true;
                        countCalls(channel, handler, tally);
                    } else if (Reflect.is(handler, ".HttpServerCodec") || Reflect.is(handler, ".HttpResponseEncoder")) {
                        hasClients = true;
                        anyHttp = true;
                        endKeepAlive(channel, context);
                    } else if (Reflect.is(handler, ".HttpTrafficHandler")) {
                        countRequest(channel, handler, tally);
                    }
                }
            }
            if (tally.active > 0) {
                tally.oldest = 0;
                lastRequest = Clock.now();
            }
            tally.expecting |= isClosed() && anyHttp && Clock.now() < lastRequest + LIVELY;
        }
    }

    /** A response that has begun may be a stream, which only the app can end. */
    private static void countRequest(Object channel, Object reactorHandler, Tally tally) throws ReflectiveOperationException {
        if ((Integer) Reflect.field(reactorHandler, "pendingResponses") > 0) {
            Object request = Reflect.call(Reflect.beside(reactorHandler, "reactor.netty.channel.ChannelOperations"), "get", channel);
            tally.active += Boolean.FALSE.equals(Fields.call(request, "hasSentHeaders")) ? 1 : 0;
        }
    }

    /** gRPC answers a close with GOAWAY, and closes once its calls have ended. Its clients then connect again. */
    private void countCalls(Object channel, Object handler, Tally tally) throws ReflectiveOperationException {
        if (isClosed() && told.putIfAbsent(channel, Clock.now()) == null) {
            Reflect.call(channel, "close");
        }
        for (Object stream : Reflect.copy(Reflect.field(Reflect.call(handler, "connection"), "activeStreams", "streams"))) {
            if (Reflect.call(stream, "isHeadersSent").equals(false)) {
                tally.active++;
            } else {
                tally.unsure++;
                tally.unsureAt = "a streaming call";
            }
        }
        tally.expecting |= isClosed() && Clock.now() < told.get(channel) + GOAWAY_TIME;
    }

    private void endKeepAlive(Object channel, Object codec) throws ReflectiveOperationException {
        if (isClosed() && told.putIfAbsent(channel, Clock.now()) == null) {
            Class<?> type = Reflect.beside(channel, prefix + "channel.ChannelOutboundHandler");
            Object closer = Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, new Closer());
            Reflect.call(Reflect.field(channel, "pipeline"), "addAfter", Reflect.field(codec, "name"), CLOSER, closer);
        }
    }

    /** Passes everything on, and marks each response as its connection's last for as long as the drain lasts. */
    private final class Closer implements InvocationHandler {
        @Override
        public Object invoke(Object proxy, Method method, Object[] arguments) throws ReflectiveOperationException {
            String name = method.getName();
            if (method.getDeclaringClass() == Object.class) {
                return name.equals("equals") ? proxy == arguments[0] : method.invoke(this, arguments);
            }
            if (name.startsWith("handler")) {
                return null;
            }
            if (name.equals("write") && isClosed() && Reflect.is(arguments[1], ".DefaultHttpResponse")) {
                markLast(arguments[1]);
            }
            Class<?>[] types = method.getParameterTypes();
            String onward = name.equals("exceptionCaught") ? "fireExceptionCaught" : name;
            types[0].getMethod(onward, Arrays.copyOfRange(types, 1, types.length))
                    .invoke(arguments[0], Arrays.copyOfRange(arguments, 1, arguments.length));
            return null;
        }

        private void markLast(Object response) {
            try {
                boolean interim = (Integer) Reflect.call(Reflect.call(response, "status"), "code") < 200;
                if (!interim) {
                    Reflect.call(Reflect.call(response, "headers"), "set", "connection", "close");
                }
            } catch (ReflectiveOperationException readOnly) {
                // The response must go out all the same.
            }
        }
    }
}
