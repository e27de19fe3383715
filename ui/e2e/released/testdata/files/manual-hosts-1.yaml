services:
  gateway: {process: nginx, depends_on: [orders]}
  orders:
    hosts: [web-1, web-2, web-3]
    process: orders.jar
    dir: /srv/orders
    start: java -jar orders.jar
    ready: {port: 8081}
