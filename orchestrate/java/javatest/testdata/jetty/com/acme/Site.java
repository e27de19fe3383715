package com.acme;

import java.net.InetSocketAddress;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.handler.AbstractHandler;

/** Site PORT: Jetty, where a request for /NAME is answered once the file NAME exists. */
public final class Site extends AbstractHandler {
    @Override
    public void handle(String path, Request base, HttpServletRequest request, HttpServletResponse response) {
        System.out.println("holding " + path);
        Gate.await("." + path);
        base.setHandled(true);
    }

    public static void main(String[] args) throws Exception {
        Server server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
        server.setHandler(new Site());
        server.setStopAtShutdown(true);
        server.start();
        System.out.println("ready");
    }
}
