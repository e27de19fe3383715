package com.acme;

import jakarta.servlet.GenericServlet;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;

/** Answers a request for /NAME once the file NAME exists. */
public final class Held extends GenericServlet {
    private static final long serialVersionUID = 1;

    @Override
    public void service(ServletRequest request, ServletResponse response) {
        String path = ((HttpServletRequest) request).getRequestURI();
        System.out.println("holding " + path);
        Gate.await("." + path);
    }
}
