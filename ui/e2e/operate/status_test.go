package operate

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/orchestrate/local"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestServicesThatListenOnNothingAreListed(t *testing.T) {
	e2e.Run(t, 0, "status").Says("no services")
	tcp, path := port(t), filepath.Join(proctest.Dir(t), "broker.sock")
	broker := python(t, "broker.py", server, tcp, path)
	python(t, "consumer.py", client, tcp)
	python(t, "local.py", client, path)
	python(t, "redis-cli", client, tcp)
	python(t, "idle.py", `import time; print("ready", flush=True); time.sleep(600)`)
	python(t, "pool.py", "import os\nif os.fork():\n    os.wait()\n"+client, tcp)
	proctest.Start(t, javatest.Plain(t, 17, "nothing")).Await(t, "ready")

	service := filepath.Dir(write(t, filepath.Join(proctest.Dir(t), "mailer", "run"), "#!/bin/sh\necho ready\nwhile :; do sleep 1; done\n"))
	proctest.Must(t, os.Chmod(service+"/run", 0o755))
	proctest.Start(t, exec.Command(proctest.Need(t, "runsv"), service)).Await(t, "ready")

	proctest.Equal(t, "the services", names(rows(t, 0, "status")), "broker.py com.acme.Plain consumer.py local.py mailer pool.py")
	proctest.Equal(t, "what its supervisor's name selects", names(rows(t, 0, "find", "mailer")), "mailer")

	host := local.New(nil)
	services, err := host.Find(t.Context(), orchestrate.Selection{}, false)
	proctest.Must(t, err)
	for name, want := range map[string]string{
		"broker.py": "[consumer.py local.py pool.py redis-cli] []", "local.py": "[] [broker.py]", "pool.py": "[] [broker.py]",
	} {
		at := slices.IndexFunc(services, func(row orchestrate.Row) bool { return row.Name == name })
		details, err := host.Details(t.Context(), services[at].Ref, orchestrate.Settings{}, false)
		proctest.Must(t, err)
		proctest.Equal(t, "the clients and servers of "+name, fmt.Sprint(details.Serves, details.DependsOn), want)
	}
	selects(t, broker, "broker.py")
}

func TestAClientThatComesLaterBecomesAService(t *testing.T) {
	tcp, host := port(t), local.New(nil)
	python(t, "broker.py", server, tcp)
	listing, err := host.List(t.Context(), orchestrate.Selection{}, 0)
	if err != nil || len(listing.Loads) != 1 || listing.Loads[0].Memory <= 0 || listing.Loads[0].Memory >= 100 {
		t.Fatalf("the loads are %+v (%v)", listing.Loads, err)
	}
	late := python(t, "late.py", client, tcp)
	proctest.Eventually(t, "it is a service", func() bool {
		listing, _ := host.List(t.Context(), orchestrate.Selection{}, 0)
		return slices.ContainsFunc(listing.Rows, func(row orchestrate.Row) bool { return row.PID == late.PID && row.IsService() })
	})
}

func TestTwinsGetNamesThatSelectThemAlone(t *testing.T) {
	ports := []string{port(t), port(t), port(t), port(t)}
	shop, blog := python(t, "shop/server.py", server, ports[0]), python(t, "blog/server.py", server, ports[1])
	first, second := python(t, "api/server.py", server, ports[2]), python(t, "api/server.py", server, ports[3])
	want := fmt.Sprintf("server.py:%s server.py:%s server.py:blog server.py:shop", ports[2], ports[3])
	proctest.Equal(t, "the names", names(rows(t, 0, "status")), want)
	selects(t, first, "server.py:"+ports[2])
	selects(t, second, "server.py:"+ports[3])
	e2e.Run(t, 2, "stop", "server.py").Says("matches 4", "server.py:shop")
	e2e.Run(t, 1, "find", "server.py:sho")
	e2e.Run(t, 1, "find", "server.py:shop", "--user", "12345")

	e2e.Run(t, 0, "stop", "--json", "server.py:shop").Ends("server.py:shop", event.Stopped)
	shop.Wait(t)
	e2e.Run(t, 0, "stop", "--all", "server.py:api")
	selects(t, blog, "server.py:blog", "server.py")
}

func TestTomcatsAreNamedByTheirBase(t *testing.T) {
	var tomcats []*proctest.Process
	for _, base := range []string{"t1", "t2"} {
		cmd := javatest.Tomcat(t, 17, proctest.Port(t))
		link := filepath.Join(proctest.Dir(t), base)
		proctest.Must(t, os.Symlink(cmd.Dir, link))
		cmd.Args[slices.Index(cmd.Args, "-Dcatalina.base="+cmd.Dir)] = "-Dcatalina.base=" + link + "/"
		tomcats = append(tomcats, proctest.Start(t, cmd))
	}
	for _, tomcat := range tomcats {
		tomcat.Await(t, javatest.TomcatReady)
	}
	proctest.Equal(t, "the names", names(rows(t, 0, "status")), "tomcat:t1 tomcat:t2")
	proctest.Equal(t, "what the old name selects", names(rows(t, 0, "find", "Bootstrap")), "tomcat:t1 tomcat:t2")
	selects(t, tomcats[1], "tomcat:t2")
	file := write(t, filepath.Join(t.TempDir(), "softstop.yaml"), "services:\n  shop: {process: 'tomcat:t1'}\n")
	proctest.Equal(t, "the service's PID", rows(t, 0, "status", "-c", file)[0].PID, tomcats[0].PID)
}

func TestASpringApplicationGoesByItsName(t *testing.T) {
	usual := javatest.Plain(t, 17).Args
	classes := usual[slices.Index(usual, "-cp")+1]
	for _, c := range []struct{ entry, text, option, want string }{
		{"application.properties", "\ufeff# shop\r\nspring.application.name = orders \r\n", "-Xss1m", "orders"},
		{"application.yml", "spring:\n  application:\n    name: billing\n---\nspring.application.name: other\n", "-Xss1m", "billing"},
		{"application.yml", "spring.application.name: billing\n", "-Dspring.application.name=ledger", "ledger"},
		{"application.properties", "spring.application.name=${NAME}\n", "-Xss1m", "app.jar"},
		{"application.properties", "spring.application.name=4388\n", "-Xss1m", "app.jar"},
	} {
		t.Run(c.want, func(t *testing.T) {
			var jar bytes.Buffer
			archive := zip.NewWriter(&jar)
			manifest, _ := archive.Create("META-INF/MANIFEST.MF")
			fmt.Fprint(manifest, "Manifest-Version: 1.0\nMain-Class: com.acme.Plain\n")
			settings, _ := archive.Create("BOOT-INF/classes/" + c.entry)
			fmt.Fprint(settings, c.text)
			proctest.Must(t, archive.AddFS(os.DirFS(classes)))
			proctest.Must(t, archive.Close())
			cmd := javatest.Plain(t, 17)
			write(t, cmd.Dir+"/app.jar", jar.String())
			cmd.Args = []string{usual[0], c.option, "-jar", "app.jar", "nothing"}
			app := proctest.Start(t, cmd)
			app.Await(t, "ready")
			proctest.Equal(t, "the name", names(rows(t, 0, "status")), c.want)
			selects(t, app, c.want, "app.jar")
		})
	}
}

func TestTheBusiestPortComesFirstWithTheWorkInFlight(t *testing.T) {
	control, quiet, busy := port(t), port(t), port(t)
	source := strings.Replace(server, "for at in", fmt.Sprintf("control = socket.create_server(('127.0.0.1', %s), backlog=1)\nfor at in", control), 1)
	shop := python(t, "shop.py", source, quiet, busy)
	describe := func() string {
		r := rows(t, 0, "status", pid(shop))[0]
		return fmt.Sprint(r.Ports, *r.Busy)
	}
	proctest.Equal(t, "when idle", describe(), fmt.Sprintf("[:%s :%s :%s] 0", quiet, busy, control))
	python(t, "a.py", client, busy, "GET /a HTTP/1.1\r\n\r\n")
	python(t, "b.py", client, busy, "GET /b HTTP/1.1\r\n\r\n")
	proctest.Equal(t, "under load", describe(), fmt.Sprintf("[:%s :%s :%s] 2", busy, quiet, control))
}

func TestStatusShowsHealth(t *testing.T) {
	tcp, dir := port(t), proctest.Dir(t)
	shop := python(t, "shop.py", server, tcp)
	file := write(t, dir+"/softstop.yaml", "services:\n  shop: {process: shop.py, ready: {exec: test ! -e sick}}\n")
	proctest.Equal(t, "the health", rows(t, 0, "status", "-c", file)[0].Health, "ready")

	write(t, dir+"/sick", "")
	e2e.Run(t, 3, "status", "-c", file).Says("unready", "its ready check fails")
	proctest.Must(t, os.Remove(dir+"/sick"))

	shop.Signal(t, syscall.SIGSTOP)
	proctest.Eventually(t, "it is suspended", func() bool { return proc.Read(proc.Default(), shop.PID).Stat().Suspended })
	proctest.Equal(t, "the health", rows(t, 3, "status", "-c", file)[0].Health, "suspended")
	e2e.Run(t, 3, "status").Says("suspended")
}

func TestAServiceThatIsBeingStoppedStillRuns(t *testing.T) {
	deaf := python(t, "deaf.py", "import signal; signal.signal(signal.SIGTERM, print)\n"+server)
	stop := e2e.Start(t, e2e.Command(t, "stop", "--json", "--term-timeout=10m", pid(deaf))).AwaitStdout(`"signal":"TERM"`)
	e2e.Run(t, 0, "status", pid(deaf)).Says("stopping", "PID "+pid(stop.Process))
}
