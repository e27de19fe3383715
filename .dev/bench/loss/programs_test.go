package loss

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc/proctest"
)

// program is a row of the tables. None knows anything of softstop.
type program struct {
	name string
	// untested marks one that was chosen because no test used it.
	untested bool
	// prepare sets the trial's command. load gives the started program work, and returns once it has some in hand.
	prepare, load func(*trial)
	// selector is for the softstop.yaml of one whose title hides how it was launched, which a restart needs to know.
	selector string
}

const byPort = "port: %d"

var programs = []program{
	{name: "Python http.server", prepare: runs("python3 plain.py"), load: requests},
	{name: "aiohttp", untested: true, prepare: runs("python3 with_aiohttp.py"), load: requests},
	{name: "Tornado", untested: true, prepare: runs("python3 with_tornado.py"), load: requests},
	{name: "waitress", untested: true, prepare: runs("waitress-serve --listen 127.0.0.1:$PORT work:wsgi"), load: requests},
	{name: "gunicorn", prepare: runs("gunicorn -w 4 -b 127.0.0.1:$PORT work:wsgi"), load: requests, selector: byPort},
	{name: "uvicorn", prepare: runs("uvicorn --no-access-log --port $PORT work:asgi"), load: requests},
	{name: "Node", prepare: runs("node server.js"), load: requests},
	{name: "Go", prepare: goServer("./server"), load: requests},
	{name: "Go with Shutdown", prepare: goServer("./server graceful"), load: requests},
	{name: "WEBrick", untested: true, prepare: runs("ruby with_webrick.rb"), load: requests},
	{name: "puma", prepare: runs("puma -t 8 -b tcp://127.0.0.1:$PORT"), load: requests, selector: byPort},
	{name: "Starman", untested: true, prepare: runs("starman --listen 127.0.0.1:$PORT app.psgi"), load: requests, selector: byPort},
	{name: "Mojolicious", untested: true, prepare: runs("perl mojo.pl daemon -m production -l http://127.0.0.1:$PORT"), load: requests},
	{name: "PHP's own server", untested: true, prepare: runs("php -S 127.0.0.1:$PORT order.php"), load: requests},
	{name: "lighttpd with CGI", untested: true, prepare: runs("lighttpd -D -f lighttpd.conf"), load: requests},
	{name: "nginx", prepare: nginx, load: requests, selector: byPort},
	{name: "Spring Boot 3.5", prepare: springBoot, load: requests},
	{name: "Tomcat", prepare: tomcat, load: requests},
	{name: "a Java pool", prepare: javaPool, load: ownWork},
	{name: "a Python pool", prepare: quiet("python3 batch.py"), load: ownWork},
	{name: "Celery", prepare: worker("celery -A with_celery worker -c 2"), load: jobs("with_celery")},
	{name: "RQ", prepare: worker("rq worker --url $BROKER"), load: jobs("with_rq")},
	{name: "Dramatiq", untested: true, prepare: worker("dramatiq -p 1 -t 2 with_dramatiq"), load: jobs("with_dramatiq")},
	{name: "Huey", untested: true, prepare: worker("huey_consumer -w 2 with_huey.queue"), load: jobs("with_huey")},
	{name: "Redis in a save", prepare: redis, load: keys, selector: byPort},
	{name: "PostgreSQL", prepare: postgres, load: transactions, selector: byPort + "\n    user: nobody"},
	{name: "npm start", prepare: runs("npm start"), load: requests, selector: byPort},
	{name: "a script with tee", prepare: runs("sh run.sh"), load: requests, selector: byPort},
	{name: "a systemd unit", prepare: systemdUnit, load: requests},
	{name: "a supervisord program", prepare: supervisordProgram, load: requests},
}

func runs(command string) func(*trial) {
	return func(x *trial) {
		x.command = command
		if x.shell("command -v "+strings.Fields(command)[0]).Run() != nil {
			x.Skipf("%s is not installed; run the prepare script beside this test", command)
		}
	}
}

// quiet is for a program that listens on nothing.
func quiet(command string) func(*trial) {
	return func(x *trial) {
		runs(command)(x)
		x.ready = func() bool { return true }
	}
}

func goServer(command string) func(*trial) {
	return func(x *trial) {
		x.command = command
		x.run("GOCACHE=" + proctest.Scratch() + "/go-cache go build -o server server.go")
	}
}

func nginx(x *trial) {
	backend := x.beside("exec node " + x.dir + "/server.js")
	x.write("nginx.conf", fmt.Sprintf(`daemon off; pid nginx.pid; error_log stderr; events {}
http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
server { listen 127.0.0.1:%d; location / { proxy_pass http://127.0.0.1:%d; } } }`, x.port, backend))
	runs("nginx -e stderr -p " + x.dir + " -c " + x.dir + "/nginx.conf")(x)
}

func springBoot(x *trial) {
	const factory = "org.springframework.boot.web.embedded.tomcat.TomcatServletWebServerFactory"
	jar := "/opt/softstop-ci/java/boot3/build/boot3.jar"
	runs("java -Dfactory=" + factory + " -jar " + jar + " --server.address=127.0.0.1 --server.port=$PORT")(x)
}

func tomcat(x *trial) {
	const home = "/usr/share/tomcat10"
	x.write("conf/server.xml", fmt.Sprintf(`<Server port="-1"><Service name="Catalina"><Connector address="127.0.0.1" port="%d"/>
<Engine name="Catalina" defaultHost="localhost"><Host name="localhost" appBase="webapps"/></Engine></Service></Server>`, x.port))
	x.write("webapps/ROOT/WEB-INF/web.xml", `<web-app><servlet><servlet-name>order</servlet-name><jsp-file>/order.jsp</jsp-file></servlet>
<servlet-mapping><servlet-name>order</servlet-name><url-pattern>/order</url-pattern></servlet-mapping></web-app>`)
	x.run("mkdir temp && cp order.jsp webapps/ROOT && cp " + home + "/etc/catalina.properties " + home + "/etc/web.xml conf")
	x.env = append(x.env, "CATALINA_BASE="+x.dir)
	runs(home + "/bin/catalina.sh run")(x)
}

func javaPool(x *trial) {
	quiet("java -cp . Backlog")(x)
	x.run("javac Backlog.java")
}

func worker(command string) func(*trial) {
	return func(x *trial) {
		quiet(command)(x)
		port := x.beside("exec redis-server --bind 127.0.0.1 --port $PORT --save ''")
		x.env = append(x.env, fmt.Sprint("BROKER=redis://127.0.0.1:", port))
	}
}

// redis takes 14 s to save, as one with some gigabytes does.
func redis(x *trial) {
	runs("redis-server --bind 127.0.0.1 --port $PORT --save '3600 1' --rdb-key-save-delay 14000")(x)
	x.ready = func() bool { return x.shell("redis-cli -p $PORT ping | grep -q PONG").Run() == nil }
}

func postgres(x *trial) {
	nobody := proctest.Nobody(x)
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if programs == nil {
		x.Skip("PostgreSQL is not installed")
	}
	x.as = fmt.Sprintf("setpriv --reuid %d --regid %d --clear-groups ", nobody.Uid, nobody.Gid)
	x.run(x.as + programs[0] + "/initdb -N -A trust -U shop -D data")
	proctest.Must(x, os.Chown(x.dir+"/ledger", int(nobody.Uid), int(nobody.Gid)))
	x.command = programs[0] + "/postgres -D " + x.dir + "/data -k '' -h 127.0.0.1 -p $PORT"
	x.ready = func() bool { return x.shell("pg_isready -h 127.0.0.1 -p $PORT").Run() == nil }
}

func systemdUnit(x *trial) {
	systemd := supervisortest.Systemd(x)
	unit := systemd.Add(supervisortest.Name()+".service", fmt.Sprintf(
		"[Service]\nWorkingDirectory=%s\nEnvironment=PORT=%d\nExecStart=%s server.js\nStandardOutput=append:%[1]s/ledger\nRestart=always\nTimeoutStopSec=10",
		x.dir, x.port, proctest.Need(x, "node")))
	x.manager = func(verb string) {
		systemd.Ctl(verb, unit.Name)
		x.pid = unit.MainPID()
	}
}

func supervisordProgram(x *trial) {
	x.write("supervisord.conf", fmt.Sprintf(`[supervisord]
nodaemon=true
[unix_http_server]
file=%[1]s/control
[rpcinterface:supervisor]
supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
[supervisorctl]
serverurl=unix://%[1]s/control
[program:shop]
command=python3 plain.py
stdout_logfile=%[1]s/ledger
autostart=false
autorestart=true
startsecs=0
`, x.dir))
	proctest.Start(x, x.shell("exec "+proctest.Need(x, "supervisord")+" -c "+x.dir+"/supervisord.conf")).Await(x, "supervisord started")
	x.manager = func(verb string) {
		out, _ := x.shell("supervisorctl -c supervisord.conf " + verb + " shop >/dev/null; supervisorctl -c supervisord.conf pid shop").Output()
		x.pid, _ = strconv.Atoi(strings.TrimSpace(string(out)))
	}
}

// steadily returns once the clients have had some answers.
func steadily(x *trial, ask func(takes time.Duration) error) {
	x.clients.keepAsking(ask)
	proctest.Eventually(x, "it has answered", func() bool { return x.clients.answers() >= 10 })
	time.Sleep(150 * time.Millisecond) // or the stop would always come just as a request has ended
}

func requests(x *trial) {
	proctest.Eventually(x, "it answers", func() bool { return post(x.port, 0) == nil })
	steadily(x, func(takes time.Duration) error { return post(x.port, takes) })
}

func transactions(x *trial) {
	steadily(x, func(takes time.Duration) error {
		out, err := x.shell(fmt.Sprintf("psql -h 127.0.0.1 -p $PORT -U shop postgres -c 'select pg_sleep(%f)'", takes.Seconds())).CombinedOutput()
		if strings.Contains(string(out), "connection to server at") {
			return fmt.Errorf("%w: %s", syscall.ECONNREFUSED, out)
		}
		return err
	})
}

func ownWork(x *trial) {
	proctest.Eventually(x, "it has work in hand", func() bool {
		inHand, _ := x.ledger.read()
		return inHand > 0
	})
	time.Sleep(500 * time.Millisecond)
}

// jobs gives a worker one job that outlasts a blind stop's 10 s, and one that does not.
func jobs(module string) func(*trial) {
	return func(x *trial) {
		x.run("python3 -c 'from " + module + " import enqueue; enqueue(14); enqueue(2)'")
		ownWork(x)
	}
}

func keys(x *trial) {
	const count = 1000
	x.run(fmt.Sprintf("seq %d | sed 's/.*/SET & 1/' | redis-cli -p $PORT", count))
	x.saved = func() time.Time {
		info, err := os.Stat(x.dir + "/dump.rdb")
		if err != nil {
			return time.Time{}
		}
		return info.ModTime()
	}
	x.missing = func() int {
		port := x.beside("exec redis-server --bind 127.0.0.1 --port $PORT --save '' --dir " + x.dir)
		kept, _ := strconv.Atoi(x.run(fmt.Sprintf("until redis-cli -p %d ping | grep -q PONG; do :; done; redis-cli -p %[1]d dbsize", port)))
		return count - kept
	}
}
