package com.acme;

import java.io.File;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.availability.AvailabilityChangeEvent;
import org.springframework.boot.availability.ReadinessState;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.event.EventListener;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Service;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/**
 * A Spring Boot app with no shutdown code. It prints "+NAME" when it accepts a piece of work, and "-NAME" once that
 * has gone through its connection pool. -Dfactory names the class that makes its web server, and mails wait
 * while the file "hold" exists.
 */
@SpringBootApplication
@EnableAsync
@EnableScheduling
@RestController
public class Shop {
    private final Books books;

    Shop(Books books) {
        this.books = books;
    }

    public static void main(String[] args) throws ClassNotFoundException {
        Class<?> factory = Class.forName(System.getProperty("factory"));
        SpringApplication app = new SpringApplication(Shop.class);
        app.addInitializers((GenericApplicationContext context) -> context.registerBean(factory));
        app.addInitializers(Shop::addSlowBeans);
        app.run(args);
        System.out.println("ready");
    }

    /** Each of these takes a second to destroy. */
    private static void addSlowBeans(ConfigurableApplicationContext context) {
        for (int i = context.getEnvironment().getProperty("slow.beans", Integer.class, 0); i > 0; i--) {
            ((GenericApplicationContext) context).registerBean("slow" + i, DisposableBean.class, () -> () -> Thread.sleep(1000));
        }
    }

    @EventListener
    public void readiness(AvailabilityChangeEvent<ReadinessState> event) {
        System.out.println(event.getState());
    }

    /** Holds a thread, and leaves a mail to be sent after the answer. */
    @PostMapping("/order")
    public String order(@RequestParam long ms) throws InterruptedException {
        String order = books.accept("order");
        Thread.sleep(ms);
        books.mail(books.accept("mail"), ms);
        return books.finish(order);
    }

    /** Holds no thread while it waits. */
    @PostMapping("/quote")
    public CompletableFuture<String> quote(@RequestParam long ms) {
        String quote = books.accept("quote");
        return Mono.delay(Duration.ofMillis(ms)).publishOn(Schedulers.boundedElastic()).map(tick -> books.finish(quote)).toFuture();
    }

    @Service
    public static class Books {
        private final AtomicInteger last = new AtomicInteger();
        private final JdbcTemplate database;

        Books(JdbcTemplate database) {
            this.database = database;
        }

        public String accept(String kind) {
            String name = kind + " " + last.incrementAndGet();
            System.out.println("+" + name);
            return name;
        }

        public String finish(String name) {
            database.execute("select 1");
            System.out.println("-" + name);
            return name;
        }

        @Async
        public void mail(String name, long ms) throws InterruptedException {
            Thread.sleep(ms);
            while (new File("hold").exists()) {
                Thread.sleep(10);
            }
            finish(name);
        }

        @Scheduled(fixedDelay = 20)
        public void report() throws InterruptedException {
            String name = accept("report");
            Thread.sleep(200);
            finish(name);
        }

        @Scheduled(cron = "* * * * * *")
        public void audit() throws InterruptedException {
            String name = accept("audit");
            Thread.sleep(200);
            finish(name);
        }
    }
}
