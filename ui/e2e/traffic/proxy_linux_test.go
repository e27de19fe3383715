package traffic

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestAProxyWithOnlyAStreamLeftLetsTheAppEndIt(t *testing.T) {
	t.Parallel()
	app, front := start(t, node+" close"), newServer(t)
	front.write("nginx.conf", fmt.Sprintf(`daemon off; pid pid; error_log stderr; events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server { listen %s; location / { proxy_pass http://%s; proxy_buffering off; } }
}`, front.address, app.address))
	front.run(front.command("nginx -p $DIR -e stderr -c nginx.conf"))
	stream := front.dial("GET /events HTTP/1.1\r\nHost: a\r\n\r\n")
	app.awaitBegun(1)
	call := front.softstop(true, "stop", "--drain-timeout", "1h", strconv.Itoa(app.PID)).Exits(0).Says("has only streams")
	proctest.Equal(t, "nginx's signals", call.Signals("nginx"), "QUIT")
	if events, _ := io.ReadAll(stream); !strings.Contains(string(events), "data: bye") {
		t.Errorf("the stream ended with %q", events)
	}
}

func TestAHandlerThatCutItsRequestsOnceIsNotTrustedAgain(t *testing.T) {
	t.Parallel()
	state := "XDG_STATE_HOME=" + proctest.Dir(t)
	stop := func(s *server, flags ...string) *e2e.Call {
		cmd := e2e.Command(t, append(flags, "stop", "--json", strconv.Itoa(s.PID))...)
		cmd.Env = append(cmd.Environ(), state)
		return e2e.Start(t, cmd)
	}
	s := start(t, node+" exit")
	s.send("/hold")
	wantCut(t, stop(s, "--drain", "none"), 1)

	s = start(t, node+" exit")
	l := keepAlive(s)
	stop(s).Exits(0)
	l.wait()
	proctest.Equal(t, "requests ended", s.ledger("end"), s.ledger("begin"))
}
