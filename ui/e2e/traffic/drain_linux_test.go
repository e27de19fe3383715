package traffic

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"
)

// tally adds up some stops.
type tally struct {
	answered, halfDone, cut, dropped int
	// unclean counts the stops that did not exit 0.
	unclean int
	took    time.Duration
}

// measure stops a server under load: as "root", as its own "user", or with a plain "kill".
func measure(t *testing.T, by, line string, clients func(*server) *load) (sum tally) {
	for range *stops {
		s := start(t, line)
		l, began := clients(s), time.Now()
		if by == "kill" {
			s.Signal(t, syscall.SIGTERM)
		} else if s.softstop(by == "root", "stop").Wait(t).ExitStatus() != 0 {
			sum.unclean++
		}
		s.Wait(t)
		sum.took += time.Since(began) / time.Duration(*stops)
		fates := l.wait()
		sum.answered, sum.cut, sum.dropped = sum.answered+fates[answered], sum.cut+fates[cut], sum.dropped+fates[dropped]
		sum.halfDone += s.ledger("begin") - s.ledger("end")
	}
	t.Logf("%s: %d half done, %d cut, %d dropped, %d answered, %s a stop", by, sum.halfDone, sum.cut, sum.dropped, sum.answered, sum.took.Round(time.Millisecond))
	return sum
}

func newConnections(s *server) *load { return s.steady(false, 150*time.Millisecond) }
func keepAlive(s *server) *load      { return s.steady(true, 150*time.Millisecond) }
func fastKeepAlive(s *server) *load  { return s.steady(true, 2*time.Millisecond) }
func slowTransfers(s *server) *load  { return s.send("/upload", "/download") }

func TestAServerWithNoShutdownCodeLosesNothing(t *testing.T) {
	t.Parallel()
	loads := map[string]func(*server) *load{
		"new": newConnections, "keep-alive": keepAlive, "fast": fastKeepAlive, "slow": slowTransfers,
		"tls new": newConnections, "tls keep-alive": keepAlive,
	}
	for program, line := range map[string]string{"python": python, "node": node, "go": golang, "gunicorn": gunicorn} {
		for name, clients := range loads {
			line := line
			if strings.HasPrefix(name, "tls") {
				line = strings.Replace(line+" tls", "server:wsgi tls", "--certfile tls.pem server:wsgi", 1)
			}
			t.Run(fmt.Sprint(program, " ", name), func(t *testing.T) {
				t.Parallel()
				for _, by := range []string{"root", "user"} {
					if got := measure(t, by, line, clients); got.halfDone+got.cut+got.unclean > 0 {
						t.Errorf("as %s: %+v", by, got)
					}
				}
				if *stops > 1 {
					measure(t, "kill", line, clients)
				}
			})
		}
	}
}

func TestAServerThatDrainsByItselfFailsNoMoreRequests(t *testing.T) {
	t.Parallel()
	servers := map[string]string{"go": golang + " shutdown", "uvicorn": uvicorn, "serves on": python + " linger"}
	for program, line := range servers {
		for name, clients := range map[string]func(*server) *load{"new": newConnections, "keep-alive": keepAlive} {
			if program == "serves on" && name == "keep-alive" {
				continue // it keeps no connection
			}
			t.Run(fmt.Sprint(program, " ", name), func(t *testing.T) {
				t.Parallel()
				if *stops > 1 {
					measure(t, "kill", line, clients)
				}
				got := measure(t, "root", line, clients)
				// A request that meets the close of its connection fails under kill too, but seldom: a hold fails all 8.
				if failed := got.cut + got.dropped; got.halfDone > 0 || failed >= 8**stops || got.unclean > failed {
					t.Errorf("got %+v", got)
				}
			})
		}
	}
}

func TestAnAnswerThatComesInPartsIsFinished(t *testing.T) {
	t.Parallel()
	s := start(t, node+" ipv6")
	l := s.send("/paced")
	s.stop().Exits(0)
	if got := l.wait(); got[answered] != 1 {
		t.Errorf("got %v", got)
	}
}
