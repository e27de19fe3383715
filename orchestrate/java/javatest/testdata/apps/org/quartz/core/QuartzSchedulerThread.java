package org.quartz.core;

import java.util.concurrent.locks.LockSupport;

/** Has the name of Quartz's thread and none of its fields, as a later version might. */
public final class QuartzSchedulerThread extends Thread {
    @Override
    public void run() {
        while (true) {
            LockSupport.park();
        }
    }
}
