# The built-in profiles, in the schema of softstop.yaml.
# builtin.go indexes this text without parsing it, so keep its layout: one blank line between profiles, no anchors,
# and "process: [...]" on the line after each name.
profiles:
  nginx:
    process: [nginx, nginx-debug, openresty]
    match: '^nginx: '
    role: proxy
    drain: {signal: QUIT, timeout: 30s}
    terminate: TERM
    harmful:
      USR2: starts a second master
      HUP: reloads the configuration

  haproxy:
    process: [haproxy]
    role: proxy
    drain: {signal: USR1, timeout: 30s}
    terminate: TERM
    harmful:
      USR2: reloads the configuration

  apache:
    process: [apache2, httpd, httpd-prefork, httpd-worker, httpd-event, httpd.worker, httpd.event]
    role: proxy
    drain: {signal: WINCH, timeout: 30s}
    terminate: TERM
    harmful:
      USR2: ends the parent and leaves its workers running
      USR1: restarts the workers
      HUP: restarts the workers and cuts their requests

  caddy:
    process: [caddy]
    match: '^\S+ (run|reverse-proxy|file-server|respond)(\s|$)'
    role: proxy
    drain: {signal: TERM, timeout: 30s}
    terminate: QUIT

  php-fpm:
    process: [php-fpm]
    match: '^php-fpm: '
    role: app
    drain: {signal: QUIT, timeout: 30s}
    terminate: TERM
    harmful:
      USR2: reloads the configuration

  gunicorn:
    process: [gunicorn, gunicorn.app.wsgiapp]
    role: app
    drain: {signal: TERM, timeout: 35s, limit: 30s}
    terminate: QUIT
    harmful:
      USR2: starts a second master
      HUP: reloads the configuration

  uwsgi:
    process: [uwsgi, uwsgi-core, uWSGI, uwsgi_python, pyuwsgi]
    role: app
    # No signal drains it. With a master FIFO, writing q to that takes this stage's place.
    drain: {until: no-connections, timeout: 30s}
    terminate: INT
    harmful:
      USR2: ends it with no clean-up
      HUP: reloads the workers
      TERM: reloads it and cuts its requests, unless die-on-term is set

  unicorn:
    process: [unicorn, unicorn_rails]
    role: app
    drain: {signal: QUIT, timeout: 65s, limit: 60s}
    terminate: TERM
    harmful:
      USR2: starts a second master
      HUP: reloads the configuration

  puma:
    process: [puma]
    role: app
    drain: {signal: TERM, timeout: 35s, limit: 30s}
    terminate: TERM
    harmful:
      USR2: restarts it
      USR1: restarts the workers

  sidekiq:
    process: [sidekiq]
    role: app
    drain: {signal: TSTP, until: idle, timeout: 30s}
    terminate: {signal: TERM, timeout: 30s, limit: 25s}
    # The title is rewritten only every few seconds, and "stopping" shows that this one is newer than the signal.
    idle: '\[0 of \d+ busy\].* stopping'

  celery:
    process: [celery, '[celeryd']
    # The word after the global options is the command, and "worker" may also be an app's or a node's name.
    match: '^\[celeryd: |celery(\s+(-[Ab]|--(app|broker|result-backend|loader|config|workdir))\s+\S+|\s+(-[Ab]\S+|-[qC]+|--\S+=\S*|--(quiet|no-color|skip-checks)))*\s+worker(\s|$)'
    role: app
    drain: {signal: TERM, timeout: 60s}
    terminate: QUIT
    harmful:
      HUP: restarts the worker

  postgres:
    process: [postgres, postmaster]
    role: store
    drain: {signal: TERM, until: no-connections, timeout: 30s}
    terminate: {signal: INT, timeout: 15m}
    # A standby or a subscriber stays connected until the very end of a shutdown.
    idle: '^postgres: (.* idle$|(\S+: )?wal ?sender )'
    harmful:
      QUIT: skips the checkpoint, and the recovery that follows empties unlogged tables

  redis:
    process: [redis-server, redis-check-rdb, redis-check-aof, redis-rdb-bgsave, redis-aof-rewrite, redis-rdb-to-slaves, redis-module-fork]
    # Packages make the server a link to one of the check tools.
    except: '^\S*redis-check-(rdb|aof)(\s|$)'
    role: store
    drain: none
    terminate: {signal: TERM, timeout: 15m}
    harmful:
      USR2: ends it without saving
      USR1: ends it without saving
      QUIT: ends it without saving

  valkey:
    process: [valkey-server, valkey-check-rdb, valkey-check-aof, valkey-rdb-bgsave, valkey-aof-rewrite, valkey-rdb-to-replicas, valkey-module-fork]
    except: '^\S*valkey-check-(rdb|aof)(\s|$)'
    role: store
    drain: none
    terminate: {signal: TERM, timeout: 15m}
    harmful:
      USR1: ends it without saving
      QUIT: ends it without saving

  memcached:
    process: [memcached]
    role: store
    drain: none
    terminate: {signal: TERM, timeout: 15m}

  mysql:
    process: [mysqld, mariadbd, mysqld-debug]
    role: store
    drain: none
    terminate: {signal: TERM, timeout: 15m}
    harmful:
      USR2: ends it without a clean shutdown

  mongodb:
    process: [mongod]
    role: store
    drain: none
    terminate: {signal: TERM, timeout: 15m}

  etcd:
    process: [etcd]
    role: store
    drain: none
    terminate: {signal: TERM, timeout: 15m}
    harmful:
      QUIT: ends it at once with a stack dump

  kafka:
    process: [kafka.Kafka, io.confluent.support.metrics.SupportedKafka]
    role: store
    drain: none
    terminate: {signal: TERM, timeout: 15m}

  elasticsearch:
    process: [org.elasticsearch.bootstrap.Elasticsearch]
    role: store
    drain: none
    terminate: {signal: TERM, timeout: 15m}

  opensearch:
    process: [org.opensearch.bootstrap.OpenSearch]
    role: store
    drain: none
    terminate: {signal: TERM, timeout: 15m}

  zookeeper:
    process: [org.apache.zookeeper.server.quorum.QuorumPeerMain, org.apache.zookeeper.server.ZooKeeperServerMain]
    role: store
    drain: none
    terminate: {signal: TERM, timeout: 15m}

  cassandra:
    process: [org.apache.cassandra.service.CassandraDaemon]
    role: store
    drain: none
    terminate: {signal: TERM, timeout: 15m}

  rabbitmq:
    process: [beam.smp, beam]
    match: '\s-s rabbit boot(\s|$)'
    role: store
    drain: none
    terminate:
      # rabbitmqctl talks to the default node, which need not be the target.
      exec: test "$(rabbitmqctl eval 'os:getpid().')" = "\"$SOFTSTOP_PID\"" && rabbitmqctl shutdown
      timeout: 15m
    harmful:
      QUIT: halts the Erlang VM at once
      USR1: halts the Erlang VM with a crash dump
