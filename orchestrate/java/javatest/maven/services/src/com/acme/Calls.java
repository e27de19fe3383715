package com.acme;

import io.grpc.CallOptions;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.MethodDescriptor;
import io.grpc.ServerServiceDefinition;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ServerCalls;
import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.util.Collections;
import java.util.Scanner;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.ServiceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;

/**
 * Calls ROLE PORT [ZOOKEEPER]: a gRPC or Dubbo server with no shutdown code, or eight clients of one that never retry.
 * A client prints "answered NAME" or "failed NAME" for each call.
 */
public final class Calls {
    private static final MethodDescriptor.Marshaller<String> TEXT = new MethodDescriptor.Marshaller<String>() {
        @Override
        public InputStream stream(String text) {
            return new ByteArrayInputStream(text.getBytes());
        }

        @Override
        public String parse(InputStream bytes) {
            return new Scanner(bytes).nextLine();
        }
    };
    private static final MethodDescriptor<String, String> ORDER = MethodDescriptor.newBuilder(TEXT, TEXT)
            .setType(MethodDescriptor.MethodType.UNARY).setFullMethodName("Shop/Order").build();

    private static int port;
    private static String registry;

    public interface Shop {
        String order(String name);
    }

    public static void main(String[] args) throws ReflectiveOperationException {
        port = Integer.parseInt(args[1]);
        registry = "zookeeper://127.0.0.1:" + args[args.length - 1];
        Calls.class.getDeclaredMethod(args[0]).invoke(null);
    }

    /** Half of a call's time passes on no thread. */
    static void grpcServer() throws Exception {
        ScheduledExecutorService later = Executors.newScheduledThreadPool(8);
        ServerServiceDefinition shop = ServerServiceDefinition.builder("Shop").addMethod(ORDER, ServerCalls.asyncUnaryCall((name, answer) ->
                later.schedule(() -> {
                    answer.onNext(Ledger.work(name, 200));
                    answer.onCompleted();
                }, 200, TimeUnit.MILLISECONDS))).build();
        io.grpc.Server server = NettyServerBuilder.forAddress(new InetSocketAddress("127.0.0.1", port)).addService(shop).build().start();
        System.out.println("ready");
        server.awaitTermination();
    }

    /** Its calls wait for a server, so one fails only if it was in flight. */
    static void grpcClients() {
        ManagedChannel channel = ManagedChannelBuilder.forAddress("127.0.0.1", port).usePlaintext().build();
        clients(name -> ClientCalls.blockingUnaryCall(channel, ORDER, CallOptions.DEFAULT.withWaitForReady(), name));
    }

    private static DubboBootstrap dubbo(String name) {
        ApplicationConfig application = new ApplicationConfig(name);
        application.setQosEnable(false);
        application.setEnableFileCache(false);
        return DubboBootstrap.getInstance().application(application).registry(new RegistryConfig(registry));
    }

    static void dubboServer() {
        ServiceConfig<Shop> service = new ServiceConfig<>();
        service.setInterface(Shop.class);
        service.setRef(name -> Ledger.work(name, 400));
        DubboBootstrap dubbo = dubbo("shop").protocol(new ProtocolConfig("dubbo", port)).service(service).start();
        System.out.println("ready");
        dubbo.await();
    }

    static void dubboClients() {
        ReferenceConfig<Shop> reference = new ReferenceConfig<>();
        reference.setInterface(Shop.class);
        reference.setRetries(0);
        reference.setTimeout(60_000);
        dubbo("clients").references(Collections.singletonList(reference)).start();
        clients(reference.get()::order);
    }

    private static void clients(UnaryOperator<String> call) {
        AtomicInteger last = new AtomicInteger();
        for (int i = 0; i < 8; i++) {
            new Thread(() -> {
                while (true) {
                    String name = "call " + last.incrementAndGet();
                    try {
                        System.out.println("answered " + call.apply(name));
                    } catch (RuntimeException e) {
                        System.out.println("failed " + name + ": " + e);
                    }
                }
            }).start();
        }
        System.out.println("ready");
    }
}
