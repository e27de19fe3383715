package com.acme;

import java.io.File;
import java.util.concurrent.locks.LockSupport;

/** Holds a thread until the test makes a file in the working folder. */
public final class Gate {
    private Gate() {}

    /** Returns false if interrupted first. */
    public static boolean await(String name) {
        while (!new File(name).exists()) {
            if (Thread.interrupted()) {
                System.out.println("interrupted at " + name);
                return false;
            }
            LockSupport.parkNanos(5_000_000);
        }
        return true;
    }

    public static void awaitDeaf(String name) {
        while (!await(name)) {
            System.out.println("ignoring it");
        }
    }

    public static void work(long ms) {
        try {
            Thread.sleep(ms);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
