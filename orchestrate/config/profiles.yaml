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
    except: '\s-(c|v+)(\s|$)'
    role: proxy
    drain: {signal: USR1, timeout: 30s}
    terminate: TERM
    harmful:
      USR2: reloads the configuration

  apache:
    process: [apache2, httpd, httpd-prefork, httpd-worker, httpd-event, httpd.worker, httpd.event]
    # BusyBox has an httpd too, whose -p and -h Apache does not take.
    except: '^\S*busybox\s|\s-[vf]*[ph](\s|\d)|\s-k\s+(stop|graceful-stop)(\s|$)|\s-[tvVSM](\s|$)'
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
    process: [gunicorn, gunicorn3, gunicorn.app.wsgiapp]
    role: app
    drain: {signal: TERM, timeout: 35s, limit: 30s}
    terminate: QUIT
    harmful:
      USR2: starts a second master
      HUP: reloads the configuration

  uwsgi:
    process: [uwsgi, uwsgi-core, uWSGI, uwsgi_python3, pyuwsgi]
    role: app
    drain: none
    terminate: INT
    harmful:
      USR2: ends it with no clean-up
      HUP: reloads the workers
      TERM: reloads it and cuts its requests, unless die-on-term is set

  unicorn:
    process: [unicorn, unicorn_rails]
    role: app
    drain: {signal: QUIT, timeout: 65s}
    terminate: TERM
    harmful:
      USR2: starts a second master
      HUP: reloads the configuration

  puma:
    process: [puma]
    role: app
    drain: {signal: TERM, timeout: 35s}
    terminate: TERM
    harmful:
      USR2: restarts it
      USR1: restarts the workers

  sidekiq:
    process: [sidekiq]
    role: app
    drain: {signal: TSTP, until: idle, timeout: 30s}
    terminate: {signal: TERM, timeout: 30s, limit: 25s}
    idle: '\[0 of \d+ busy\]'

  celery:
    process: [celery, '[celeryd', '[celery']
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
    process: [valkey-server, valkey-check-rdb, valkey-check-aof, valkey-rdb-bgsave, valkey-aof-rewrite]
    except: '^\S*valkey-check-(rdb|aof)(\s|$)'
    role: store
    drain: none
    terminate: {signal: TERM, timeout: 15m}
    harmful:
      USR1: ends it without saving
      QUIT: ends it without saving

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

  rabbitmq:
    process: [beam.smp, beam]
    match: '\s-s rabbit boot(\s|$)'
    role: store
    drain: none
    terminate: {exec: rabbitmqctl shutdown, timeout: 15m}
    harmful:
      QUIT: halts the Erlang VM at once
      USR1: halts the Erlang VM with a crash dump
