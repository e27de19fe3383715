package supervisor

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/proctest"
)

func TestCgroups(t *testing.T) {
	const uid = "0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0"
	id, escaped := strings.Repeat("3f", 32), strings.ReplaceAll(uid, "-", "_")
	docker, podman := place{container: id, runtime: "docker"}, place{container: id, runtime: "podman"}
	for text, want := range map[string]place{
		"0::/\n": {},
		"0::/user.slice/user-1000.slice/session-3.scope\n":                                        {},
		"0::/user.slice/user-1000.slice/user@1000.service/init.scope\n":                           {},
		"0::/machine.slice/libpod-conmon-" + id + ".scope\n":                                      {},
		"0::/system.slice/system-postgresql.slice/postgresql@15-main.service\n":                   {unit: "postgresql@15-main.service"},
		"0::/system.slice/_cpu.service/.control\n":                                                {unit: "cpu.service"},
		"4:memory:/other.service\n1:name=systemd:/system.slice/nginx.service\n0::/\n":             {unit: "nginx.service"},
		"0::/user.slice/user-1000.slice/user@1000.service/app.slice/web.service\n":                {unit: "web.service", userUnit: true},
		"0::/system.slice/docker-" + id + ".scope\n":                                              docker,
		"8:pids:/docker/" + id + "\n0::/\n":                                                       docker,
		"1:name=systemd:/docker/" + id + "\n0::/system.slice/containerd.service\n":                docker,
		"0::/libpod_parent/libpod-" + id + "\n":                                                   podman,
		"0::/system.slice/web.service/libpod-payload-" + id + "\n":                                podman,
		"0::/kubepods/besteffort/pod" + uid + "/" + id + "\n":                                     {pod: uid},
		"0::/kubepods/burstable/pod" + id[:32] + "/" + id + "\n":                                  {pod: id[:32]},
		"0::/kubepods.slice/kubepods-pod" + escaped + ".slice/crio-" + id + ".scope\n":            {pod: uid},
		"0::/system.slice/k3s.service/kubepods-pod" + escaped + ".slice:cri-containerd:" + id:     {pod: uid, unit: "k3s.service"},
		"0::/docker/" + id + "/kubelet.slice/kubelet-kubepods-pod" + escaped + ".slice/x.scope\n": {pod: uid, container: id, runtime: "docker"},
	} {
		if got := parseCgroup(text); got != want {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}

func FuzzCgroup(f *testing.F) {
	f.Add("0::/system.slice/docker-" + strings.Repeat("a", 64) + ".scope/x.service\n")
	f.Fuzz(func(t *testing.T, text string) {
		if in := parseCgroup(text); in.container != "" && strings.Trim(in.shortID(), "0123456789abcdef") != "" {
			t.Fatalf("the ID is %q", in.container)
		}
	})
}

func TestSpans(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1min 30s": 90 * time.Second, "1h": time.Hour, "2.500000s": 2500 * time.Millisecond, "100ms": 100 * time.Millisecond,
		"infinity": Forever, "1d 2h": Forever, "1month": Forever, "": 0, "soon": 0,
	} {
		if got := parseSpan(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzSpan(f *testing.F) {
	f.Add("1min 30s")
	f.Fuzz(func(t *testing.T, text string) {
		if got := parseSpan(text); got < 0 || got > Forever {
			t.Fatal(got)
		}
	})
}

func parsed(text string) supervisordConfig {
	c := supervisordConfig{sections: map[string]section{}}
	c.parse(text, "/etc", strings.ToLower)
	return c
}

func TestSupervisordFileAsPeopleSaveIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }
		end, indent := pick("\n", "\r\n", " \n", " ; note\n", "\t# note\r\n", "\n\n; note\n"), pick("", "  ")
		c := parsed("[program:web]" + end + indent + "command=web" + end + indent + "   autorestart=false" + end +
			indent + pick("autorestart", "AutoRestart") + pick("=", " = ", ": ") + "%(ENV_TRUE)s" + end +
			"[unix_http_server]" + end + "file=%(here)s/s.sock" + end)
		if socket, _ := c.server(); socket != "/etc/s.sock" || c.program(program{group: "web"})["autorestart"] != "true" {
			t.Fatalf("%+v", c)
		}
	})
}

func FuzzSupervisordFile(f *testing.F) {
	f.Add("[inet_http_server]\nport=*:9001\n[include]\nfiles=a\n b\n[group:g]\nprograms=a,b\n")
	f.Fuzz(func(t *testing.T, text string) {
		c := parsed(text)
		c.program(program{group: "g", name: "a"})
		if _, port := c.server(); strings.Trim(port, "0123456789") != "" {
			t.Fatalf("the port is %q", port)
		}
	})
}

func TestSupervisordOptions(t *testing.T) {
	for _, args := range []string{"-c a.conf", "-ca.conf", "-nc a.conf", "--configuration=a.conf", "--conf a.conf", "-c b -n -c a.conf", "--childlogdir x -c a.conf"} {
		if got := configPaths(strings.Fields("python3 -s /usr/bin/supervisord " + args)); !slices.Equal(got, []string{"a.conf"}) {
			t.Errorf("%s: got %q", args, got)
		}
	}
	if got := configPaths([]string{"python3", "/opt/venv/bin/supervisord", "-n"}); got[0] != "/opt/venv/etc/supervisord.conf" {
		t.Errorf("got %q", got)
	}
}

func FuzzAnswers(f *testing.F) {
	list := `j:{"args":[[{"pid":7,"pm2_env":{"kill_timeout":"1e3","watch":["a"]}}]]}`
	answers := string(pm2Call("stopProcessId", "0")) + "\x12\x00\x00\x00" + string(rune(len(list))) + list + "\x00\x00\x00\x10s:getMonitorData"
	if apps, err := readApps(strings.NewReader(answers)); len(apps) != 1 || apps[0].PID != 7 {
		f.Fatalf("got %+v, %v", apps, err)
	}
	f.Add(answers)
	f.Add("<methodResponse><params><param><value><struct><member><name>group</name><value><string>web</string></value></member></struct></value></param></params></methodResponse>")
	f.Fuzz(func(t *testing.T, text string) {
		apps, _ := readApps(strings.NewReader(text))
		for _, app := range apps {
			if killTimeout(app.Env.KillTimeout, "") <= 0 {
				t.Fatalf("%+v has no timeout", app)
			}
		}
		programs, _ := readPrograms(strings.NewReader(text))
		for _, p := range programs {
			if p.nameable() && (p.spec() == "all" || p.spec()[0] == '-') {
				t.Fatalf("%+v is nameable", p)
			}
		}
	})
}

func TestOnlyTrustedToolsRun(t *testing.T) {
	nobody, dir := proctest.Nobody(t), folder(t)
	for _, name := range []string{"safe", "theirs", "their-folder", "open", "group"} {
		write(t, dir+"/"+name+"/ctl", "#!/bin/sh\n")
	}
	proctest.Must(t, os.Chown(dir+"/theirs/ctl", int(nobody.Uid), 0))
	proctest.Must(t, os.Chown(dir+"/their-folder", int(nobody.Uid), 0))
	proctest.Must(t, os.Chmod(dir+"/open", 0o777))
	proctest.Must(t, os.Chown(dir+"/group", 0, int(nobody.Gid)))
	proctest.Must(t, os.Chmod(dir+"/group", 0o775))
	for link, to := range map[string]string{"to-safe": "safe", "to-theirs": "safe/../theirs", "their-folder/hop": dir + "/safe", "by-hop": "their-folder/hop"} {
		proctest.Must(t, os.Symlink(to, dir+"/"+link))
	}
	t.Setenv("PATH", "")
	t.Chdir(dir + "/safe")
	for name, want := range map[string]bool{
		dir + "/safe": true, dir + "/to-safe": true, dir + "/theirs": false, dir + "/their-folder": false, dir + "/open": false,
		dir + "/group": false, dir + "/to-theirs": false, dir + "/by-hop": false, ".": false,
	} {
		if _, err := findTool("ctl", inside.User{}, name); (err == nil) != want {
			t.Errorf("%s as root: %v", name, err)
		}
	}
	if found, err := findTool("ctl", inside.User{UID: int(nobody.Uid), GID: int(nobody.Gid)}, dir+"/theirs"); err != nil || found.User == nil {
		t.Errorf("as its owner: %+v, %v", found, err)
	}
}

func TestUnknownSupervisorIsWatched(t *testing.T) {
	t.Parallel()
	web := server(t, folder(t), "web")
	named(t, "s6-supervise", "while :; do "+web+"; done", nil)
	pid := running(t, web)
	c := controlled(t, pid, false)
	signalled(t, c, true, "may start it again")
	terminate(t, pid)
	comesBack(t, c)
}
