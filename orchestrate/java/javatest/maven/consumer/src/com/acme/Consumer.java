package com.acme;

import java.io.File;
import org.quartz.Job;
import org.quartz.JobBuilder;
import org.quartz.JobDetail;
import org.quartz.JobExecutionContext;
import org.quartz.SimpleScheduleBuilder;
import org.quartz.Trigger;
import org.quartz.TriggerBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.stereotype.Service;

/**
 * A Spring Boot app with no shutdown code, which takes messages from the brokers that its properties turn
 * on, and has a Quartz job. It prints "+NAME" when it accepts a piece of work, and "-NAME" when that is done.
 * No message is done while the file "hold" exists.
 */
@SpringBootApplication
@EnableAsync
public class Consumer {
    private final Shipping shipping;

    Consumer(Shipping shipping) {
        this.shipping = shipping;
    }

    public static void main(String[] args) {
        SpringApplication.run(Consumer.class, args);
        System.out.println("ready");
    }

    @KafkaListener(topics = "orders", groupId = "shop", autoStartup = "${kafka:false}")
    public void fromKafka(String message) throws InterruptedException {
        accept("kafka " + message);
    }

    @JmsListener(destination = "orders")
    public void fromJms(String message) throws InterruptedException {
        accept("jms " + message);
    }

    @RabbitListener(queues = "orders", autoStartup = "${rabbit:false}")
    public void fromRabbit(byte[] message) throws InterruptedException {
        accept("rabbit " + new String(message));
    }

    /** The broker takes the message for done when this returns. */
    private void accept(String name) throws InterruptedException {
        System.out.println("+" + name);
        Thread.sleep(20);
        shipping.ship(name);
    }

    @Service
    public static class Shipping {
        @Async
        public void ship(String name) throws InterruptedException {
            Thread.sleep(400);
            while (new File("hold").exists()) {
                Thread.sleep(10);
            }
            System.out.println("-" + name);
        }
    }

    @Bean
    JobDetail stocktaking() {
        return JobBuilder.newJob(Stocktaking.class).storeDurably().build();
    }

    @Bean
    Trigger often(JobDetail job) {
        return TriggerBuilder.newTrigger().forJob(job)
                .withSchedule(SimpleScheduleBuilder.simpleSchedule().withIntervalInMilliseconds(200).repeatForever()).build();
    }

    public static class Stocktaking implements Job {
        @Override
        public void execute(JobExecutionContext run) {
            String name = "quartz " + run.getFireInstanceId();
            System.out.println("+" + name);
            try {
                Thread.sleep(300);
                System.out.println("-" + name);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }
    }
}
