package com.acme;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.broker.BrokerService;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.qpid.server.SystemLauncher;

/** Brokers ROLE PORT [MESSAGES]: a broker, a producer that numbers its messages from 0, or a consumer with no framework. */
public final class Brokers {
    private static String address;
    private static int port;
    private static int messages;

    public static void main(String[] args) throws ReflectiveOperationException {
        port = Integer.parseInt(args[1]);
        address = "127.0.0.1:" + port;
        messages = args.length > 2 ? Integer.parseInt(args[2]) : 0;
        Brokers.class.getDeclaredMethod(args[0]).invoke(null);
    }

    static void activemq() throws Exception {
        BrokerService broker = new BrokerService();
        broker.getManagementContext().setCreateConnector(false);
        broker.addConnector("tcp://" + address);
        broker.start();
        System.out.println("ready");
        broker.waitUntilStopped();
    }

    /** Qpid speaks RabbitMQ's protocol. */
    static void amqp() throws Exception {
        String config = "{'name':'broker','modelVersion':'9.0','authenticationproviders':[{'name':'plain','type':'Plain',"
                + "'secureOnlyMechanisms':[],'users':[{'name':'guest','password':'guest','type':'managed'}]}],"
                + "'ports':[{'name':'amqp','bindingAddress':'127.0.0.1','port':" + port + ",'authenticationProvider':'plain',"
                + "'virtualhostaliases':[{'name':'default','type':'defaultAlias'}]}],"
                + "'virtualhostnodes':[{'name':'default','type':'Memory','defaultVirtualHostNode':true,"
                + "'virtualHostInitialConfiguration':'{\\'type\\':\\'Memory\\'}'}]}";
        Files.write(Paths.get("qpid.json"), config.replace('\'', '"').getBytes());
        Map<String, Object> settings = new HashMap<>();
        settings.put("type", "Memory");
        settings.put("initialConfigurationLocation", Paths.get("qpid.json").toUri().toString());
        new SystemLauncher().startup(settings);
        System.out.println("ready");
    }

    static void sendJms() throws JMSException {
        try (Connection connection = new ActiveMQConnectionFactory("tcp://" + address).createConnection()) {
            Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
            MessageProducer orders = session.createProducer(session.createQueue("orders"));
            for (int i = 0; i < messages; i++) {
                orders.send(session.createTextMessage(Integer.toString(i)));
            }
            session.commit();
        }
    }

    private static com.rabbitmq.client.Connection rabbit() throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri("amqp://" + address);
        return factory.newConnection();
    }

    static void takeRabbit() throws Exception {
        rabbit().createChannel().basicConsume("orders", (tag, message) -> Ledger.work("rabbit " + new String(message.getBody()), 20), tag -> {});
    }

    static void sendRabbit() throws Exception {
        try (com.rabbitmq.client.Connection connection = rabbit()) {
            Channel channel = connection.createChannel();
            channel.queueDeclare("orders", true, false, false, null);
            for (int i = 0; i < messages; i++) {
                channel.basicPublish("", "orders", null, Integer.toString(i).getBytes());
            }
        }
    }

    private static Map<String, Object> kafka() {
        return new HashMap<>(Collections.singletonMap("bootstrap.servers", address));
    }

    static void sendKafka() {
        try (KafkaProducer<String, String> producer = new KafkaProducer<>(kafka(), new StringSerializer(), new StringSerializer())) {
            for (int i = 0; i < messages; i++) {
                producer.send(new ProducerRecord<>("orders", Integer.toString(i)));
            }
        }
    }

    static void takeJms() throws JMSException {
        Connection connection = new ActiveMQConnectionFactory("tcp://" + address).createConnection();
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        session.createConsumer(session.createQueue("orders")).setMessageListener(message -> {
            try {
                Ledger.work("jms " + ((TextMessage) message).getText(), 20);
            } catch (JMSException e) {
                throw new IllegalStateException(e);
            }
        });
        connection.start();
        System.out.println("ready");
    }

    /** Commits by the clock, as a consumer does by default, and is never closed. */
    static void takeKafka() {
        Map<String, Object> settings = kafka();
        settings.put("group.id", "shop");
        settings.put("auto.offset.reset", "earliest");
        settings.put("max.poll.records", 20);
        // The next consumer then takes over at once, and does not wait for this one's session to expire.
        settings.put("group.instance.id", "only");
        KafkaConsumer<String, String> consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(Collections.singleton("orders"));
        System.out.println("ready");
        while (true) {
            for (ConsumerRecord<String, String> record : consumer.poll(Duration.ofMinutes(1))) {
                Ledger.work("kafka " + record.value(), 20);
            }
        }
    }
}
