services:
  orders:
    process: orders.jar
    start: java -jar orders.jar
    ready: {port: 8081}
    drain: {timeout: 30s}
    terminate: {timeout: 20s}
