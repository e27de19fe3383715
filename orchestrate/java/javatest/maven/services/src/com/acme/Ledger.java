package com.acme;

import java.io.File;

/** Prints "+NAME" when a piece of work is accepted, and "-NAME" when it is done, which waits while the file "hold" exists. */
final class Ledger {
    private Ledger() {}

    static String work(String name, long ms) {
        System.out.println("+" + name);
        try {
            Thread.sleep(ms);
            while (new File("hold").exists()) {
                Thread.sleep(10);
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
        System.out.println("-" + name);
        return name;
    }
}
