package com.acme;

import java.util.concurrent.Executors;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.context.ApplicationListener;
import org.springframework.context.Lifecycle;
import org.springframework.context.event.ContextClosedEvent;
import org.springframework.context.support.GenericApplicationContext;
import softstop.Graceful;

/** Shop plain|library: a Spring context whose close waits at the files "event", "lifecycle" and "beans". */
public final class Shop {
    public static void main(String[] args) {
        GenericApplicationContext context = new GenericApplicationContext();
        for (Class<?> bean : new Class<?>[] {Cache.class, Database.class, Listener.class, Consumer.class}) {
            context.registerBeanDefinition(bean.getSimpleName(), new RootBeanDefinition(bean));
        }
        context.registerBeanDefinition("secondCache", new RootBeanDefinition(Cache.class));
        context.refresh();
        context.registerShutdownHook();
        if (args[0].equals("library")) {
            Graceful app = Graceful.install("shop");
            app.spring(context);
            context.registerShutdownHook();
            app.pool("workers", Executors.newFixedThreadPool(1)).execute(() -> {
                Gate.await("go");
                System.out.println("task saw active=" + context.isActive());
            });
        }
        System.out.println("ready");
        Gate.await("stop");
        System.exit(0);
    }

    public static final class Listener implements ApplicationListener<ContextClosedEvent> {
        @Override
        public void onApplicationEvent(ContextClosedEvent event) {
            System.out.println("closing on " + Thread.currentThread().getName());
            Gate.await("event");
        }
    }

    public static final class Consumer implements Lifecycle {
        @Override
        public void start() {}

        @Override
        public void stop() {
            Gate.await("lifecycle");
        }

        @Override
        public boolean isRunning() {
            return true;
        }
    }

    public static final class Cache implements DisposableBean {
        @Override
        public void destroy() {}
    }

    public static final class Database implements DisposableBean {
        @Override
        public void destroy() {
            Gate.await("beans");
        }
    }
}
