services:
  gateway:
    pidfile: run/nginx.pid
    depends_on: [orders]          # starts after orders, stops before it
  orders:
    process: orders.jar
    start: java -jar orders.jar
    ready: {port: 8081}
    drain: {signal: USR2, timeout: 30s}
