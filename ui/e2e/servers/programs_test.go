package servers

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// conda is where .ci/prepare puts the servers that Debian lacks.
const conda = "/opt/softstop-ci/servers/bin/"

// startAtHome is start with the server's folder as its home, and with more variables. It waits for the server to print
// ready before it tries the port, which some servers open once on trial.
func (s *server) startAtHome(program, args, ready string, env ...string) *server {
	s.t.Helper()
	cmd := s.command(proctest.Nobody(s.t), program, strings.Fields(args)...)
	cmd.Env = append(os.Environ(), "HOME="+s.dir)
	for _, variable := range env {
		cmd.Env = append(cmd.Env, s.fill(variable))
	}
	s.Process = proctest.Start(s.t, cmd)
	s.Await(s.t, ready)
	return s.listens()
}

// stopsAsStore stops a server by its profile's name.
func (s *server) stopsAsStore(profile string) *e2e.Call {
	s.t.Helper()
	tree := s.tree()
	call := stop(s.t, profile).Exits(0)
	call.Ends("", event.Stopped)
	if target := planOf(call).Targets[0]; !target.Spared || target.Role != "store" {
		s.t.Errorf("the plan has %+v", target)
	}
	s.Wait(s.t)
	s.leaves(tree)
	return call
}

func TestStoresShutDownCleanlyAndAreNeverKilled(t *testing.T) {
	t.Parallel()
	const smallJVM = "-Xmx256m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC "
	for _, store := range []struct {
		profile, program, args, config string
		env                            []string
		// ready and clean are what it prints when it is up, and when it has shut down in good order.
		ready, clean string
	}{
		{
			profile: "valkey", program: conda + "valkey-server", args: redisArgs,
			ready: "Ready to accept", clean: "DB saved on disk",
		},
		{
			profile: "etcd", program: "etcd",
			args:  "--listen-client-urls http://127.0.0.1:$PORT --advertise-client-urls http://127.0.0.1:$PORT",
			ready: "serving insecure client requests", clean: "skipped leadership transfer",
		},
		{
			profile: "mosquitto", program: "mosquitto", args: "-c conf", config: "listener $PORT 127.0.0.1\npersistence true\n",
			ready: "running", clean: "Saving in-memory database",
		},
		{
			profile: "nats-server", program: "nats-server", args: "-a 127.0.0.1 -p $PORT -js -sd $DIR",
			ready: "Server is ready", clean: "JetStream Shutdown",
		},
		{
			profile: "prometheus", program: "prometheus",
			args:  "--config.file conf --web.listen-address 127.0.0.1:$PORT --storage.tsdb.path data",
			ready: "Server is ready", clean: "See you next time",
		},
		{
			profile: "influxdb", program: "influxd", args: "-config conf",
			config: "reporting-enabled = false\n[meta]\ndir = '$DIR/meta'\n[data]\ndir = '$DIR/data'\nwal-dir = '$DIR/wal'\n[http]\nbind-address = '127.0.0.1:$PORT'\n",
			ready:  "Listening for signals", clean: "Server shutdown completed",
		},
		{
			profile: "clickhouse", program: "clickhouse-server", args: "--config=conf",
			config: `<yandex><logger><console>1</console></logger><listen_host>127.0.0.1</listen_host><http_port>$PORT</http_port>
				<path>$DIR/</path><mark_cache_size>5368709120</mark_cache_size><profiles><default/></profiles><users/><quotas/></yandex>`,
			ready: "Ready for connections", clean: "shutting down",
		},
		{
			profile: "minio", program: conda + "minio", args: "server --address 127.0.0.1:$PORT data",
			env:   []string{"MINIO_UPDATE=off", "MINIO_BROWSER=off"},
			ready: "API:", clean: "Exiting on signal",
		},
		{
			profile: "vault", program: conda + "vault", args: "server -config conf",
			// In its development mode it would take the next port too, which is another test's.
			config: `disable_mlock = true
				storage "file" { path = "data" }
				listener "tcp" { address = "127.0.0.1:$PORT", tls_disable = true }`,
			ready: "Vault server started", clean: "Vault shutdown triggered",
		},
		{
			profile: "consul", program: conda + "consul",
			args:  "agent -server -bootstrap -bind 127.0.0.1 -http-port $PORT -data-dir data -hcl disable_update_check=true",
			ready: "agent running", clean: "shutdown complete",
		},
		{
			profile: "zookeeper", program: "java",
			args:   smallJVM + "-cp /usr/share/java/zookeeper.jar org.apache.zookeeper.server.quorum.QuorumPeerMain conf",
			config: "dataDir=$DIR\nclientPort=$PORT\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n",
		},
		{
			profile: "activemq", program: "java",
			args: smallJVM + "-Dactivemq.home=/usr/share/activemq -Dactivemq.base=$DIR" +
				" -jar /usr/share/activemq/bin/activemq.jar start broker:(tcp://127.0.0.1:$PORT)?useJmx=false",
		},
	} {
		t.Run(store.profile, func(t *testing.T) {
			t.Parallel()
			for _, arg := range strings.Fields(store.args) {
				if _, err := os.Stat(arg); err != nil && filepath.Ext(arg) == ".jar" {
					proctest.Missing(t, arg)
				}
			}
			s := newServer(t).write("conf", store.config).startAtHome(store.program, store.args, store.ready, store.env...)
			s.stopsAsStore(store.profile)
			s.Await(t, store.clean)
		})
	}
}

// Its start takes a core for seconds, so it does not run beside the others.
func TestARabbitMQNodeThatItsToolCannotReachGetsTerm(t *testing.T) {
	proctest.NeedNamespaces(t)
	// The node would start this as a daemon that outlives the test.
	proctest.Start(t, exec.Command(proctest.Need(t, "epmd")))
	proctest.AwaitPort(t, 4369)
	s := newServer(t).startAtHome("/usr/lib/rabbitmq/bin/rabbitmq-server", "", "Server startup complete",
		"RABBITMQ_NODENAME=rabbit@localhost", "RABBITMQ_LOGS=-",
		"RABBITMQ_MNESIA_BASE=$DIR", "RABBITMQ_LOG_BASE=$DIR", "RABBITMQ_NODE_IP_ADDRESS=127.0.0.1", "RABBITMQ_NODE_PORT=$PORT",
		"RABBITMQ_DIST_PORT=25672", "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1 +sbwt none")
	wantSignals(t, s.stopsAsStore("rabbitmq"), "", "TERM")
	s.Await(t, "Message store for directory")
}

// initiateReplicaSet sends {replSetInitiate: {}, $db: "admin"}, since the package comes with no client.
func (s *server) initiateReplicaSet() {
	sized := func(body string) string {
		return string(binary.LittleEndian.AppendUint32(nil, uint32(4+len(body)))) + body
	}
	const opMsg = "\x01\x00\x00\x00" + "\x00\x00\x00\x00" + "\xdd\x07\x00\x00" + "\x00\x00\x00\x00" + "\x00"
	command := sized("\x03replSetInitiate\x00" + sized("\x00") + "\x02$db\x00\x06\x00\x00\x00admin\x00" + "\x00")
	conn := s.dial()
	fmt.Fprint(conn, sized(opMsg+command))
	_, err := conn.Read(make([]byte, 1))
	proctest.Must(s.t, err)
}

func (s *server) dial() net.Conn {
	conn, err := net.Dial("tcp", "127.0.0.1"+s.at())
	proctest.Must(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

func TestAnIdleMongosOutlastsTheUsualTime(t *testing.T) {
	t.Parallel()
	const args = "--bind_ip 127.0.0.1 --port $PORT --nounixsocket "
	db := newServer(t).start(conda+"mongod", args+"--configsvr --replSet c --dbpath $DIR --setParameter shutdownTimeoutMillisForSignaledShutdown=0")
	db.initiateReplicaSet()
	router := newServer(t).start(conda+"mongos", args+"--configdb c/127.0.0.1"+db.at())
	router.Await(t, "Waiting for connections")
	router.stopsAsStore("mongos")
	router.Await(t, "Exiting quiesce mode")
	db.stopsAsStore("mongodb")
	db.Await(t, "Now exiting")
}

func TestMemcachedKeepsItsMemoryFile(t *testing.T) {
	t.Parallel()
	const args = "-l 127.0.0.1 -p $PORT"
	s := newServer(t)
	ask := func(request string) string {
		conn := s.dial()
		defer conn.Close()
		fmt.Fprint(conn, request)
		answer, _ := bufio.NewReader(conn).ReadString('\n')
		return answer
	}
	s.start("memcached", args+" -e items")
	proctest.Equal(t, "the answer", ask("set order 0 0 1\r\n7\r\n"), "STORED\r\n")
	wantSignals(t, e2e.Run(t, 0, "restart", "--json", "memcached"), "", "USR1")
	proctest.Equal(t, "the answer", ask("get order\r\n"), "VALUE order 0 1\r\n")
	wantSignals(t, stop(t, newServer(t).start("memcached", args).at()).Exits(0), "", "TERM")
}

func caddy(t *testing.T, app *server, options string) *server {
	config := "{\nadmin off\n" + options + "}\nhttp://:$PORT {\nbind 127.0.0.1\nreverse_proxy 127.0.0.1" + app.at() + "\n}\n"
	return newServer(t).write("Caddyfile", config).startAtHome("caddy", "run", "serving initial configuration")
}

func TestCaddyFinishesARequestThroughItsDelay(t *testing.T) {
	t.Parallel()
	app := backend(t)
	s := caddy(t, app, "shutdown_delay 1s\ngrace_period 1m\n")
	call := s.drains(app, s.at())
	proctest.Equal(t, "the drain's time", planOf(call).Targets[0].Stages[0].TimeoutMS, 66_000)
}

func TestCaddyObeysTheEndOfItsDrain(t *testing.T) {
	t.Parallel()
	app := backend(t)
	s := caddy(t, app, "")
	inFlight := s.request(app)
	call := stop(t, "--drain-timeout", "500ms", "--max-extend", "0", s.at())
	inFlight.isCut()
	call.Exits(4).Ends("caddy", event.Incomplete)
}

func TestTraefikFinishesARequestThatItsOwnGraceWouldCut(t *testing.T) {
	t.Parallel()
	app := backend(t)
	routes := "http:\n  routers: {a: {rule: 'PathPrefix(`/`)', service: a}}\n" +
		"  services: {a: {loadBalancer: {servers: [{url: 'http://127.0.0.1" + app.at() + "'}]}}}\n"
	s := newServer(t).write("routes.yml", routes).startAtHome(conda+"traefik", "--global.checknewversion=false"+
		" --providers.file.filename=routes.yml --entrypoints.web.address=127.0.0.1:$PORT --entrypoints.web.transport.lifecycle.gracetimeout=1ms", "")
	proctest.Eventually(t, "it has its routes", func() bool {
		conn := s.dial()
		defer conn.Close()
		// With a route it refuses this upgrade, and asks the app nothing.
		fmt.Fprint(conn, "GET / HTTP/1.0\r\nConnection: upgrade\r\nUpgrade: \xff\r\n\r\n")
		answer, _ := io.ReadAll(conn)
		return len(answer) > 0 && !strings.Contains(string(answer), " 404 ")
	})
	s.drains(app, "traefik")
}

const rack = `run lambda { |_|
  File.write("began", "")
  sleep 0.01 until File.exist?("go")
  [200, {"content-length" => "4"}, ["done"]]
}`

func TestUnicornFinishesARequest(t *testing.T) {
	t.Parallel()
	s := newServer(t).write("config.ru", rack).start("unicorn", "-l 127.0.0.1:$PORT")
	s.Await(t, "master process ready")
	wantSignals(t, s.drains(s, "unicorn"), "", "QUIT")
}

func TestPumaHasALimitOnlyInClusterMode(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		args, ready string
		env         []string
		drainMS     int64
	}{
		"alone":                   {"", "Use Ctrl-C", []string{"RAILS_ENV=staging"}, 35_000},
		"cluster":                 {"-w 1", "booted", []string{"RAILS_ENV=staging"}, 75_000},
		"with no file of its own": {"-w 1", "booted", []string{"RAILS_ENV=test"}, 55_000},
		"with a hidden -e":        {"-w 1 -e staging", "booted", nil, 75_000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newServer(t)
			proctest.Must(t, os.MkdirAll(s.dir+"/config/puma", 0o755))
			s.write("config.ru", rack).write("config/puma.rb", "worker_shutdown_timeout 50").
				write("config/puma/staging.rb", "worker_shutdown_timeout 70").
				startAtHome("puma", "-b tcp://127.0.0.1:$PORT "+test.args, test.ready, test.env...)
			call := s.drains(s, s.at())
			proctest.Equal(t, "the drain's time", planOf(call).Targets[0].Stages[0].TimeoutMS, test.drainMS)
		})
	}
}
