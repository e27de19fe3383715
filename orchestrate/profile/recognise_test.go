package profile_test

import (
	"os"
	"strings"
	"sync"
	"testing"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// posing is this process with the command line of a program that need not be installed.
type posing struct {
	proc.Backend
	exe       string
	args, env []string
}

func (p posing) Args(int) []string { return p.args }
func (p posing) Exe(int) string    { return p.exe }
func (p posing) Env(int) []string  { return p.env }

// pose takes arguments that are separated by spaces, or a title after "=".
func pose(exe, command string, env ...string) *proc.Process {
	args := strings.Fields(command)
	if title, ok := strings.CutPrefix(command, "="); ok {
		args = []string{title}
	}
	return proc.Read(posing{proc.Portable(), exe, args, env}, os.Getpid())
}

func nameOf(profile *config.Profile) string {
	if profile == nil {
		return ""
	}
	return profile.Name
}

func setOf(t testing.TB, source string) *profile.Set {
	t.Helper()
	file, err := config.Parse("softstop.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return profile.NewSet(file)
}

func TestRecognise(t *testing.T) {
	const python, ruby, java, beam = "/usr/bin/python3.11", "/usr/bin/ruby3.1", "/opt/jdk/bin/java", "/erts/bin/beam.smp"
	seen := map[string]bool{}
	for _, c := range [][3]string{
		{"nginx", "/opt/edge", "=nginx: master process /opt/edge"},
		{"nginx", "", "=nginx: worker process is shutting down"},
		{"", "/usr/sbin/nginx", "nginx -s quit"},
		{"", "/usr/bin/tail", "tail -f nginx.log"},
		{"", "/usr/bin/vim", "vim nginx"},
		{"haproxy", "/usr/sbin/haproxy-2.8", "haproxy-2.8 -W -f a.cfg"},
		{"", "/usr/bin/dash", "/bin/sh /etc/init.d/haproxy start"},
		{"apache", "/usr/sbin/httpd", "/usr/sbin/httpd -DFOREGROUND"},
		{"apache", "/usr/sbin/apache2", "/usr/sbin/apache2 -k start"},
		{"caddy", "/usr/bin/caddy", "caddy run --config Caddyfile"},
		{"", "/usr/bin/caddy", "caddy reload"},
		{"php-fpm", "/usr/sbin/php-fpm8.2", "=php-fpm: pool www"},
		{"gunicorn", python, "=gunicorn: master [shop]"},
		{"gunicorn", python, "python3 -m gunicorn shop:app"},
		{"gunicorn", python, "/venv/bin/python /venv/bin/gunicorn shop:app"},
		{"", python, "python3 -m pip install gunicorn"},
		{"uwsgi", "/usr/bin/uwsgi-core", "=shop uWSGI master"},
		{"uwsgi", "", "uwsgi_python311 shop.ini"},
		{"unicorn", ruby, "=unicorn_rails master -c config/unicorn.rb -D"},
		{"unicorn", ruby, "=unicorn worker[0] -c config/unicorn.rb"},
		{"puma", ruby, "=puma 6.4.0 (tcp://0.0.0.0:3000) [shop]"},
		{"puma", ruby, "=puma: cluster worker 0: 41 [shop]"},
		{"", ruby, "ruby bin/pumactl stop"},
		{"sidekiq", ruby, "=sidekiq 7.2.0 shop [3 of 10 busy]"},
		{"celery", python, "python3 /venv/bin/celery -A shop worker -l INFO"},
		{"celery", python, "python3 -m celery --app=shop -q -b redis://cache worker"},
		{"celery", python, "=[celeryd: celery@web:MainProcess] -active- (worker --broker=amqp://mq/shop)"},
		{"", python, "python3 /venv/bin/celery -A worker inspect active -d worker"},
		{"", python, "python3 /venv/bin/celery -A shop beat"},
		{"postgres", "", "=postgres: 15/main: app shop [local] idle"},
		{"postgres", "/usr/pgsql-14/bin/postgres", "/usr/pgsql-14/bin/postmaster -D /data"},
		{"", "/usr/bin/psql", "psql -U postgres postgres"},
		{"", java, "java -jar postgres.jar"},
		{"redis", "/usr/bin/redis-check-rdb", "=/opt/cache 127.0.0.1:6379"},
		{"redis", "", "=/usr/bin/redis-server *:6379 [cluster]"},
		{"redis", "", "=redis-server unixsocket:/run/redis.sock"},
		{"redis", "", "=redis-rdb-bgsave 127.0.0.1:6379"},
		{"", "/usr/bin/redis-check-rdb", "redis-check-rdb dump.rdb"},
		{"", "/usr/bin/redis-cli", "redis-cli -h redis-server"},
		{"valkey", "/usr/bin/valkey-check-rdb", "=/usr/bin/valkey-server 127.0.0.1:6379"},
		{"memcached", "/usr/bin/memcached", "memcached -m 64"},
		{"mysql", "/usr/sbin/mariadbd (deleted)", "db"},
		{"", "/usr/bin/dash", "/bin/sh /usr/bin/mysqld_safe"},
		{"", "/usr/bin/mysqld_exporter", "mysqld_exporter"},
		{"mongodb", "/opt/mongod-7.0", "/opt/mongod-7.0 --dbpath /data"},
		{"dramatiq", "/usr/bin/python3.11", "python3 /srv/bin/dramatiq -p 2 tasks"},
		{"huey", "/usr/bin/python3.11", "python3 /srv/bin/huey_consumer -w 2 tasks.queue"},
		{"", "/usr/bin/python3.11", "python3 /srv/bin/huey_consumer --graceful-signal TERM tasks.queue"},
		{"etcd", "/usr/bin/etcd", "etcd"},
		{"", "/usr/bin/etcdctl", "etcdctl watch etcd"},
		{"kafka", java, "java -cp libs/kafka.jar kafka.Kafka server.properties"},
		{"", java, "java -cp libs/kafka.jar kafka.tools.ConsoleConsumer --topic kafka.Kafka"},
		{"elasticsearch", java, "java --module-path lib -m org.elasticsearch.server/org.elasticsearch.bootstrap.Elasticsearch"},
		{"opensearch", java, "java -cp lib org.opensearch.bootstrap.OpenSearch"},
		{"zookeeper", java, "java -cp lib org.apache.zookeeper.server.quorum.QuorumPeerMain zoo.cfg"},
		{"cassandra", java, "java -cp lib org.apache.cassandra.service.CassandraDaemon"},
		{"rabbitmq", beam, beam + " -W w -- -root /erlang -- -noshell -noinput -s rabbit boot -boot start_sasl"},
		{"", beam, beam + " -- -run escript start -extra /usr/lib/rabbitmq/escript/rabbitmqctl status"},
		{"rq", python, "python3 /usr/bin/rq worker high low"},
		{"rq", python, "python3 /usr/bin/rqworker"},
		{"rq", python, "=rq:worker:6c6823bc: Listening on default"},
		{"rq", python, "=rq: Listening on default"},
		{"", python, "python3 /usr/bin/rq info"},
		{"resque", ruby, "=resque-2.6.0: Waiting for mail"},
		{"", ruby, "=resque-scheduler-4.10.2: Schedules Loaded"},
		{"mongos", "/usr/bin/mongos", "mongos --configdb c/db:27019"},
		{"activemq", java, "java -Dactivemq.home=/opt/mq -jar /opt/mq/bin/activemq.jar start"},
		{"", java, "java -jar /opt/mq/bin/activemq.jar consumer"},
		{"mosquitto", "/usr/sbin/mosquitto", "mosquitto -c m.conf"},
		{"", "/usr/bin/mosquitto_sub", "mosquitto_sub -t orders"},
		{"nats-server", "/usr/sbin/nats-server", "nats-server -js"},
		{"", "/usr/sbin/nats-server", "nats-server --signal reload"},
		{"envoy", "/usr/bin/envoy", "envoy -c envoy.yaml"},
		{"traefik", "/usr/bin/traefik", "traefik"},
		{"", "/usr/bin/traefik", "traefik healthcheck"},
		{"prometheus", "/usr/bin/prometheus", "prometheus"},
		{"", "/usr/bin/prometheus-node-exporter", "prometheus-node-exporter"},
		{"minio", "/usr/local/bin/minio", "minio server /data"},
		{"clickhouse", "/usr/bin/clickhouse", "/usr/bin/clickhouse-server --config=config.xml"},
		{"clickhouse", "/usr/bin/clickhouse", "clickhouse server"},
		{"clickhouse", "/usr/bin/clickhouse", "clickhouse-watchdog --config=config.xml"},
		{"", "/usr/bin/clickhouse", "clickhouse-client --host server"},
		{"influxdb", "/usr/bin/influxd", "influxd -config influxdb.conf"},
		{"", "/usr/bin/influxd", "influxd backup /backups"},
		{"cockroach", "/opt/cockroach", "cockroach start-single-node --insecure"},
		{"", "/opt/cockroach", "cockroach sql"},
		{"neo4j", java, "java -cp lib org.neo4j.server.CommunityEntryPoint --home-dir=/var/lib/neo4j"},
		{"solr", java, "java -Djetty.port=8983 -Dsolr.solr.home=/var/solr/data -jar start.jar --module=http"},
		{"", java, "java -Djetty.home=/opt/jetty -jar start.jar"},
		{"vault", "/usr/bin/vault", "vault server -config=vault.hcl"},
		{"", "/usr/bin/vault", "vault agent -config=agent.hcl"},
		{"consul", "/usr/bin/consul", "consul agent -server"},
		{"", "/usr/bin/consul", "consul watch -type=key"},
		{"qemu", "/usr/bin/qemu-system-x86_64", "kvm -m 2G"},
		{"", "/usr/bin/qemu-img", "qemu-img convert a b"},
		{"", "", ""},
	} {
		seen[c[0]] = true
		if got := nameOf(profile.NewSet(nil).Recognise(pose(c[1], c[2]))); got != c[0] {
			t.Errorf("%q is %q, want %q", c[2], got, c[0])
		}
	}
	for _, b := range config.Builtins() {
		if !seen[b.Name] {
			t.Errorf("no case recognises %s", b.Name)
		}
	}
}

func TestIdleTitles(t *testing.T) {
	for _, c := range []struct {
		profile, title string
		idle           bool
	}{
		{"postgres", "postgres: app shop 127.0.0.1(5000) idle", true},
		{"postgres", "postgres: 15/main: walsender repl 10.0.0.2(5000) streaming 0/3000148", true},
		{"postgres", "postgres: app shop [local] idle in transaction", false},
		{"postgres", "postgres: app shop [local] idle in transaction (aborted)", false},
		{"postgres", "postgres: idle idle [local] SELECT", false},
		{"sidekiq", "sidekiq 7.2.0 shop [0 of 10 busy] stopping", true},
		{"sidekiq", "sidekiq 7.2.0 shop [0 of 10 busy]", false},
		{"sidekiq", "sidekiq 7.2.0 shop [10 of 10 busy] stopping", false},
	} {
		if got := profile.NewSet(nil).Named(c.profile).Idle.MatchString(c.title); got != c.idle {
			t.Errorf("%q: idle is %t", c.title, got)
		}
	}
}

func TestTheFilesProfilesComeFirst(t *testing.T) {
	set := setOf(t, `
profiles:
  ledger: {match: 'redis-server .*:7000', role: app}
  mongodb: {terminate: {timeout: 1h}}
  etcd: {process: kv}
`)
	for command, want := range map[string]string{
		"=redis-server *:7000": "ledger", "=redis-server *:6379": "redis", "mongod-7.0": "mongodb", "kv": "etcd", "etcd": "",
	} {
		var together sync.WaitGroup
		for range 4 {
			together.Go(func() {
				if got := set.Recognise(pose("", command)); nameOf(got) != want || got != set.Named(want) {
					t.Errorf("%q is %q, want %q", command, nameOf(got), want)
				}
			})
		}
		together.Wait()
	}
}

func BenchmarkRecogniseUnknown(b *testing.B) {
	sys := proc.Portable()
	p := proc.Read(sys, os.Getpid())
	for b.Loop() {
		profile.NewSet(nil).Recognise(p)
	}
}
