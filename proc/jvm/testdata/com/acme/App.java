package com.acme;

import java.lang.reflect.Proxy;
import java.util.Scanner;
import java.util.concurrent.CountDownLatch;

/** Does what its arguments say, prints "ready" and waits to be stopped. */
public final class App {
    private static final CountDownLatch BOTH = new CountDownLatch(2);
    private static final CountDownLatch HOGGED = new CountDownLatch(1);

    private App() {}

    public static void main(String[] args) throws Exception {
        for (String arg : args) {
            switch (arg) {
                case "usr2":
                    onUsr2(Proxy.newProxyInstance(App.class.getClassLoader(), new Class<?>[] {handlerType()},
                        (proxy, method, values) -> {
                            System.out.println("drained");
                            return null;
                        }));
                    break;
                case "SIG_DFL":
                case "SIG_IGN":
                    onUsr2(handlerType().getField(arg).get(null));
                    break;
                case "deadlock":
                    Object orders = new Object();
                    Object ledger = new Object();
                    Runtime.getRuntime().addShutdownHook(new Thread(() -> flush(orders, ledger)));
                    Runtime.getRuntime().addShutdownHook(new Thread(() -> close(ledger, orders), "closer"));
                    break;
                case "hang":
                    Runtime.getRuntime().addShutdownHook(new Thread(App::hang));
                    break;
                case "locked":
                    Runtime.getRuntime().addShutdownHook(new Thread(App::save, "out\u001b[2Jbox"));
                    new Thread(App::hog, "hog").start();
                    await(HOGGED);
                    break;
                case "quits":
                    new Thread(App::quitOnInput, "quitter").start();
                    break;
                case "bystander":
                    new Thread(App::idle).start();
                    break;
                case "exit":
                    Runtime.getRuntime().addShutdownHook(new Thread(App::exit));
                    break;
                default:
            }
        }
        System.out.println("ready");
        idle();
    }

    private static synchronized void hog() {
        HOGGED.countDown();
        idle();
    }

    private static synchronized void save() {
        System.out.println("saved");
    }

    private static void quitOnInput() {
        new Scanner(System.in, "UTF-8").nextLine();
        exit();
    }

    private static void flush(Object first, Object second) {
        synchronized (first) {
            BOTH.countDown();
            await(BOTH);
            synchronized (second) {
                System.out.println("flushed");
            }
        }
    }

    private static void close(Object first, Object second) {
        synchronized (first) {
            BOTH.countDown();
            await(BOTH);
            synchronized (second) {
                System.out.println("closed");
            }
        }
    }

    private static void hang() {
        new Thread(App::idle, "started by a hook").start();
        await(new CountDownLatch(1));
    }

    private static void exit() {
        System.exit(1);
    }

    private static void idle() {
        await(new CountDownLatch(1));
    }

    private static void await(CountDownLatch latch) {
        try {
            latch.await();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private static Class<?> handlerType() throws ClassNotFoundException {
        return Class.forName("sun.misc.SignalHandler");
    }

    private static void onUsr2(Object handler) throws ReflectiveOperationException {
        Class<?> signal = Class.forName("sun.misc.Signal");
        signal.getMethod("handle", signal, handlerType())
            .invoke(null, signal.getConstructor(String.class).newInstance("USR2"), handler);
    }
}
