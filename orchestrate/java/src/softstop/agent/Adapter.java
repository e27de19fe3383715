package softstop.agent;

import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ScheduledThreadPoolExecutor;

/** What the agent knows of each framework: a class that one of its threads or hooks runs, and what that leads to. */
enum Adapter {
    EXECUTOR("ThreadPoolExecutor$Worker") {
        @Override
        boolean adopt(Object worker, Thread thread, Pools pools) throws ReflectiveOperationException {
            Object executor = Reflect.field(worker, "this$0");
            if (pools.isNew(executor)) {
                String name = pools.name(thread);
                boolean timers = executor instanceof ScheduledThreadPoolExecutor;
                pools.add(timers ? new TimerPool((ScheduledThreadPoolExecutor) executor, name) : new WorkerPool(executor, name));
            }
            return true;
        }
    },
    /** The common pool may have timers before it has a worker. */
    FORK_JOIN_TIMERS("java.util.concurrent.DelayScheduler") {
        @Override
        boolean adopt(Object part, Thread thread, Pools pools) {
            if (thread.getName().startsWith("ForkJoinPool.commonPool")) {
                pools.add(new ForkJoin(ForkJoinPool.commonPool(), "ForkJoinPool.commonPool"));
            }
            return true;
        }
    },
    TIMER("java.util.TimerThread") {
        @Override
        boolean adopt(Object part, Thread thread, Pools pools) throws ReflectiveOperationException {
            UtilTimer timer = new UtilTimer(Reflect.field(thread, "queue"), pools.name(thread));
            timer.add(thread);
            pools.add(timer);
            return true;
        }
    },
    JETTY("jetty.util.thread.QueuedThreadPool$") {
        @Override
        boolean adopt(Object runner, Thread thread, Pools pools) throws ReflectiveOperationException {
            Object executor = Reflect.field(runner, "this$0");
            if (pools.isNew(executor)) {
                String name = thread.getName().startsWith("qtp") ? pools.name("jetty") : pools.name(thread);
                pools.add(new JettyPool(executor, name));
            }
            ((StackPool) pools.of(executor)).add(thread);
            Jetty.find(executor, pools);
            return true;
        }
    },
    /** A pool of virtual threads leads to no connector. */
    JETTY_ACCEPTOR("jetty.server.AbstractConnector$Acceptor") {
        @Override
        boolean adopt(Object acceptor, Thread thread, Pools pools) throws ReflectiveOperationException {
            Jetty.watch(Reflect.field(acceptor, "this$0", "_manager"), pools);
            return true;
        }
    },
    TOMCAT("org.apache.tomcat.util.net.Acceptor") {
        @Override
        boolean adopt(Object acceptor, Thread thread, Pools pools) throws ReflectiveOperationException {
            Object endpoint = Reflect.field(acceptor, "endpoint");
            if (pools.isNew(endpoint)) {
                pools.add(new Tomcat(endpoint, pools));
            }
            return true;
        }
    },
    NETTY("netty.util.concurrent.SingleThreadEventExecutor$") {
        @Override
        boolean adopt(Object runner, Thread thread, Pools pools) throws ReflectiveOperationException {
            Netty.find(Reflect.field(runner, "this$0"), pools);
            return false;
        }
    },
    SPRING("org.springframework.context.support.AbstractApplicationContext$", "org.springframework.boot.SpringApplicationShutdownHook") {
        @Override
        boolean adopt(Object hook, Thread thread, Pools pools) throws ReflectiveOperationException {
            for (Object context : SpringClose.contexts(hook)) {
                Readiness.find(context, pools);
                SpringListener.find(context, pools);
            }
            return true;
        }
    },
    KAFKA("kafka.clients.consumer.internals.AbstractCoordinator$HeartbeatThread") {
        @Override
        boolean adopt(Object part, Thread thread, Pools pools) throws ReflectiveOperationException {
            pools.add(new Kafka(Reflect.field(thread, "this$0")));
            return true;
        }
    },
    KAFKA_CONSUMER_PROTOCOL("kafka.clients.consumer.internals.ConsumerNetworkThread") {
        @Override
        boolean adopt(Object part, Thread thread, Pools pools) {
            pools.note("a Kafka consumer with group.protocol=consumer cannot be paused from inside");
            return true;
        }
    },
    ACTIVEMQ("org.apache.activemq.transport.tcp.TcpTransport", "org.apache.activemq.transport.tcp.SslTransport") {
        @Override
        boolean adopt(Object transport, Thread thread, Pools pools) {
            ActiveMq.find(transport, pools);
            return false;
        }
    },
    QUARTZ("org.quartz.core.QuartzSchedulerThread") {
        @Override
        boolean adopt(Object part, Thread thread, Pools pools) throws ReflectiveOperationException {
            pools.add(new Quartz(Reflect.field(thread, "qs")));
            return true;
        }
    },
    DUBBO("org.apache.dubbo.config.DubboShutdownHook") {
        @Override
        boolean adopt(Object hook, Thread thread, Pools pools) throws ReflectiveOperationException {
            pools.add(new Dubbo(Reflect.call(Reflect.field(hook, "applicationModel"), "getFrameworkModel")));
            return true;
        }
    };

    private final String[] markers;

    Adapter(String... markers) {
        this.markers = markers;
    }

    /** Adds what it finds to the pools. Reports whether the thread is now accounted for, and so is no plain thread. */
    abstract boolean adopt(Object part, Thread thread, Pools pools) throws ReflectiveOperationException;

    /** Returns null for a class that none knows. Shading puts a prefix before a name. */
    static Adapter of(Object part) {
        String type = part.getClass().getName();
        for (Adapter adapter : values()) {
            for (String marker : adapter.markers) {
                if (marker.endsWith("$") ? type.contains(marker) : type.endsWith(marker)) {
                    return adapter;
                }
            }
        }
        return null;
    }
}
