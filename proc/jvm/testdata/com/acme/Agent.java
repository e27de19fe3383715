package com.acme;

/** Prints its options, and fails or stalls if they say so. */
public final class Agent {
    private Agent() {}

    public static void agentmain(String options) throws InterruptedException {
        System.out.println("agent got " + options);
        if ("fail".equals(options)) {
            throw new IllegalStateException("told to fail");
        }
        if ("stall".equals(options)) {
            Thread.sleep(Long.MAX_VALUE);
        }
    }
}
