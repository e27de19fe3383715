package roll

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"softstop.example/softstop/proc/proctest"
)

var (
	everyRoll = flag.Bool("rolls", false, "roll each pair of apps behind each balancer, which takes many minutes")
	rollFlags = flag.String("roll-flags", "", "more flags for those rolls, and for the jar")
)

const tomcatHome = "/usr/share/tomcat10"

// tomcat makes the folder of an instance that listens on the port of its name.
func (s *site) tomcat(name string) {
	s.t.Helper()
	proctest.Need(s.t, tomcatHome+"/bin/catalina.sh")
	s.write(name+"/conf/server.xml", `<Server port="-1"><Service name="Catalina"><Connector address="127.0.0.1" port="<`+name+`>"/>
<Engine name="Catalina" defaultHost="localhost"><Host name="localhost" appBase="webapps"/></Engine></Service></Server>`)
	s.write(name+"/webapps/ROOT/index.jsp", "<% request.getInputStream().readAllBytes(); Thread.sleep(40); %>ok")
	proctest.Must(s.t, s.shell(fmt.Sprintf("cd %s; mkdir temp logs; cp %[2]s/etc/catalina.properties %[2]s/etc/web.xml conf", name, tomcatHome)).Run())
}

// apps return the start command of an instance.
var apps = map[string]func(s *site, name string, keepAlive bool) string{
	"tomcat": func(s *site, name string, _ bool) string {
		s.tomcat(name)
		return "env CATALINA_BASE=$DIR/" + name + " " + tomcatHome + "/bin/catalina.sh run"
	},
	"node": func(s *site, name string, _ bool) string {
		return proctest.Need(s.t, "node") + " app.js <" + name + ">"
	},
	"gunicorn": func(s *site, name string, keepAlive bool) string {
		command := proctest.Need(s.t, "gunicorn") + " -w 2 -b 127.0.0.1:<" + name + "> app:app"
		if keepAlive { // which the default worker does not do
			command += " --threads 4"
		}
		return command
	},
}

// haproxyConfig has the timeouts that Debian ships.
const haproxyConfig = `defaults
  mode http
  timeout connect 5000
  timeout client 50000
  timeout server 50000
  %s
listen web
  bind 127.0.0.1:<web>
  server a 127.0.0.1:<a> %[2]s
  server b 127.0.0.1:<b> %[2]s
`

func haproxy(check string) func(s *site, keepAlive bool) string {
	return func(s *site, keepAlive bool) string {
		option := "option http-server-close"
		if keepAlive {
			option = ""
		}
		s.write("haproxy.cfg", fmt.Sprintf(haproxyConfig, option, check))
		return proctest.Need(s.t, "haproxy") + " -f haproxy.cfg"
	}
}

// balancers return the command of one that listens on <web>, in front of <a> and <b>.
var balancers = map[string]func(s *site, keepAlive bool) string{
	"haproxy":         haproxy(""),
	"haproxy-checked": haproxy("check"),
	"nginx": func(s *site, keepAlive bool) string {
		upstream, proxy := "upstream app { server 127.0.0.1:<a>; server 127.0.0.1:<b>;", "location / { proxy_pass http://app;"
		if keepAlive {
			upstream, proxy = upstream+" keepalive 16;", proxy+` proxy_http_version 1.1; proxy_set_header Connection "";`
		}
		s.write("nginx.conf", strings.NewReplacer("server {", upstream+" } server {", "return 200;", proxy+" }").Replace(nginxConfig))
		return proctest.Need(s.t, "nginx") + " -c $DIR/nginx.conf -g 'daemon off;'"
	},
}

// sshd makes this machine reachable under any name, and returns the flags for that.
func (s *site) sshd() []string {
	s.t.Helper()
	s.write("sshd.conf", "ListenAddress 127.0.0.1:<ssh>\nHostKey $DIR/key\nAuthorizedKeysFile $DIR/key.pub\nPidFile none\n"+
		"StrictModes no\nPermitUserRC no\nSetEnv HOME=$DIR XDG_STATE_HOME=$DIR/state\n")
	proctest.Start(s.t, s.shell("ssh-keygen -q -t ed25519 -N '' -f key; exec unshare -m sh -c "+
		"'mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/sshd && exec "+proctest.Need(s.t, "sshd")+" -De -f $DIR/sshd.conf'"))
	proctest.AwaitPort(s.t, s.port("ssh"))
	return []string{"--remote", s.softstop("--version").Path, "--ssh", "ssh -T -F none -i $DIR/key -p <ssh> -o HostName=127.0.0.1 -o BatchMode=yes " +
		"-o IdentityAgent=none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error"}
}

func TestRollsBehindBalancers(t *testing.T) {
	t.Parallel()
	for app, start := range apps {
		for balancer, front := range balancers {
			for variant := range 8 {
				keepAlive, slow, remote := variant&1 != 0, variant&2 != 0, variant&4 != 0
				quick := app != "tomcat" && balancer == "nginx" && keepAlive && !slow && !remote
				if !quick && !*everyRoll {
					continue
				}
				t.Run(fmt.Sprintf("%s,%s,keepalive=%v,slow=%v,ssh=%v", app, balancer, keepAlive, slow, remote), func(t *testing.T) {
					t.Parallel()
					s, file, flags := newSite(t), "services:\n", strings.Fields(*rollFlags)
					for _, name := range []string{"a", "b"} {
						file += fmt.Sprintf("  %s:\n    port: <%[1]s>\n    start: test ! -e slow || sleep 13; exec %s\n", name, start(s, name, keepAlive))
						if slow && balancer != "nginx" { // it tries no other instance, but waits 20 s for this one
							file += "    hold: 20s\n"
						}
						if remote {
							file += "    hosts: host-" + name + "\n"
						}
					}
					var reach []string
					if remote {
						reach = s.sshd()
					}
					s.write("softstop.yaml", file).run(0, append([]string{"start", "--stack"}, reach...)...)
					s.serve(s.shell("exec " + front(s, keepAlive)))
					if slow {
						s.write("slow", "")
					}
					s.failsNone(append(append([]string{"restart", "--stack", "--parallel", "1"}, reach...), flags...)...)
				})
			}
		}
	}
}
