x-jvm: &jvm
  user: app
  drain: {signal: USR2, timeout: 30s}
  kill: never

services:
  gateway:
    pidfile: run/nginx.pid
    profile: nginx
    hosts: [web-1, admin@web-2]
    depends_on: [orders, billing]
    drain:
      actions:
        - http: http://127.0.0.1:9000/leave
        - http:
            method: put
            url: http://127.0.0.1:9000/state
            headers: {Content-Type: text/plain}
            body: down
        - exec: sleep 2
        - sigquit
      until: no-connections
      limit: 1m
  orders:
    <<: *jvm
    process: orders.jar
    start: java -jar orders.jar
    dir: orders
    log: /var/log/orders.log
    env: {VERSION: 1.10, DEBUG: true, EMPTY: ""}
    ready: {http: "http://127.0.0.1:8081/ready", timeout: 90}
    terminate: 15
    kill: auto
    depends_on: db
  billing:
    <<: *jvm
    match: 'billing-\d+\.jar'
    ready: {port: 8082}
  db:
    port: 5432
    role: store
    drain: none

profiles:
  postgres:
    terminate: {timeout: 1h}
  indexer:
    process: [indexer]
    except: ' --check'
    drain: {signal: USR1, until: idle}
    idle: waiting
    harmful: {HUP: drops the index}
