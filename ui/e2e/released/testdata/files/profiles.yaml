services:
  as-nginx: {process: app-nginx, profile: nginx}
  as-haproxy: {process: app-haproxy, profile: haproxy}
  as-apache: {process: app-apache, profile: apache}
  as-caddy: {process: app-caddy, profile: caddy}
  as-php-fpm: {process: app-php-fpm, profile: php-fpm}
  as-gunicorn: {process: app-gunicorn, profile: gunicorn}
  as-uwsgi: {process: app-uwsgi, profile: uwsgi}
  as-unicorn: {process: app-unicorn, profile: unicorn}
  as-puma: {process: app-puma, profile: puma}
  as-sidekiq: {process: app-sidekiq, profile: sidekiq}
  as-celery: {process: app-celery, profile: celery}
  as-postgres: {process: app-postgres, profile: postgres}
  as-redis: {process: app-redis, profile: redis}
  as-valkey: {process: app-valkey, profile: valkey}
  as-memcached: {process: app-memcached, profile: memcached}
  as-mysql: {process: app-mysql, profile: mysql}
  as-mongodb: {process: app-mongodb, profile: mongodb}
  as-etcd: {process: app-etcd, profile: etcd}
  as-kafka: {process: app-kafka, profile: kafka}
  as-elasticsearch: {process: app-elasticsearch, profile: elasticsearch}
  as-opensearch: {process: app-opensearch, profile: opensearch}
  as-zookeeper: {process: app-zookeeper, profile: zookeeper}
  as-cassandra: {process: app-cassandra, profile: cassandra}
  as-rabbitmq: {process: app-rabbitmq, profile: rabbitmq}
  own: {process: rq, profile: rq}
profiles:
  nginx: {terminate: {timeout: 1h}}
  haproxy: {terminate: {timeout: 1h}}
  apache: {terminate: {timeout: 1h}}
  caddy: {terminate: {timeout: 1h}}
  php-fpm: {terminate: {timeout: 1h}}
  gunicorn: {terminate: {timeout: 1h}}
  uwsgi: {terminate: {timeout: 1h}}
  unicorn: {terminate: {timeout: 1h}}
  puma: {terminate: {timeout: 1h}}
  sidekiq: {terminate: {timeout: 1h}}
  celery: {terminate: {timeout: 1h}}
  postgres: {terminate: {timeout: 1h}}
  redis: {terminate: {timeout: 1h}}
  valkey: {terminate: {timeout: 1h}}
  memcached: {terminate: {timeout: 1h}}
  mysql: {terminate: {timeout: 1h}}
  mongodb: {terminate: {timeout: 1h}}
  etcd: {terminate: {timeout: 1h}}
  kafka: {terminate: {timeout: 1h}}
  elasticsearch: {terminate: {timeout: 1h}}
  opensearch: {terminate: {timeout: 1h}}
  zookeeper: {terminate: {timeout: 1h}}
  cassandra: {terminate: {timeout: 1h}}
  rabbitmq: {terminate: {timeout: 1h}}
  # Names that were free.
  rq: {process: [rq], drain: TERM}
  envoy: {match: 'envoy .*-c', role: app, terminate: INT}
  mosquitto: {process: mosquitto, kill: always, drain: none}
