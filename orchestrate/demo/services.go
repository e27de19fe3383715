package demo

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"softstop.example/softstop/orchestrate/graceful"
)

// service sets itself up on a listener and returns the function that waits for its end.
type service struct {
	name  string
	start func(net.Listener) (wait func() error)
}

func services() []service {
	return []service{{"gateway", gateway}, {"orders", orders}, {"billing", billing}, {"legacy", legacy}}
}

// Serve is the main function of one service. The process exits when its standard input ends.
func Serve(name string) error {
	for _, s := range services() {
		if s.name == name {
			return s.serve()
		}
	}
	return fmt.Errorf("the demo has no service %q", name)
}

func (s service) serve() error {
	// If the parent is already gone, saying "ready" must not end this process before it has removed its socket.
	signal.Ignore(syscall.SIGPIPE)
	// The kernel names a process after its file, which is softstop for all four. Only Linux has this file.
	_ = os.WriteFile("/proc/self/comm", []byte(s.name), 0)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	wait := s.start(listener)
	fmt.Print(readyLine)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		removeSocket(os.Getpid())
		os.Exit(0)
	}()
	return wait()
}

// gateway finishes its requests well before its drain time is up.
func gateway(listener net.Listener) func() error {
	app := newApp("gateway", listener, 24, 1200*time.Millisecond)
	app.OnDrain("deregister", steps(3, 200*time.Millisecond))
	app.OnStop("access-log", steps(20, 30*time.Millisecond))
	return app.Wait
}

// orders has more queued than fits in its drain time, and keeps completing tasks, so it asks for more.
func orders(listener net.Listener) func() error {
	app := newApp("orders", listener, 4, 300*time.Millisecond)
	app.OnDrain("deregister", steps(2, 150*time.Millisecond))
	feed(app.Pool("workers", 4, graceful.Queue(72)), 400*time.Millisecond)
	app.OnStop("outbox", steps(120, 14*time.Millisecond))
	app.OnStop("db", steps(4, 100*time.Millisecond), graceful.After("outbox"))
	return app.Wait
}

// billing drains in time, but its last hook stalls part of the way through.
func billing(listener net.Listener) func() error {
	app := newApp("billing", listener, 2, 300*time.Millisecond)
	feed(app.Pool("invoices", 2, graceful.Queue(26)), 250*time.Millisecond)
	app.OnStop("receipts", steps(30, 20*time.Millisecond))
	app.OnStop("ledger", syncLedger, graceful.After("receipts"), graceful.Timeout(24*time.Hour))
	return app.Wait
}

// ledgerStall is how far, of 100, the hook gets.
const ledgerStall = 62

func syncLedger(ctx context.Context) error {
	for entry := range ledgerStall {
		graceful.Progress(ctx, entry+1, 100)
		time.Sleep(15 * time.Millisecond)
	}
	select {}
}

// legacy knows nothing of softstop and has no shutdown code, so TERM alone would cut its requests.
func legacy(listener net.Listener) func() error {
	serveLoad(&http.Server{Handler: respondAfter(2 * time.Second)}, listener, 6)
	return func() error { select {} }
}

func newApp(name string, listener net.Listener, clients int, latency time.Duration) *graceful.App {
	app := graceful.New(name, graceful.Logger(slog.New(slog.DiscardHandler)))
	srv := &http.Server{Handler: respondAfter(latency)}
	app.Server("http", srv)
	serveLoad(srv, listener, clients)
	return app
}

func respondAfter(mean time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if pretend(r.Context(), mean) == nil {
			fmt.Fprintln(w, "ok")
		}
	})
}

// serveLoad serves, and is its own clients until the listener closes.
func serveLoad(srv *http.Server, listener net.Listener, clients int) {
	go func() { _ = srv.Serve(listener) }()
	for range clients {
		go func() {
			client := http.Client{Transport: &http.Transport{}}
			for {
				response, err := client.Get("http://" + listener.Addr().String())
				if err != nil {
					return
				}
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
		}()
	}
}

// feed keeps a pool's queue full until the pool refuses work, so a stop finds the same backlog whenever it comes.
func feed(pool *graceful.Pool, mean time.Duration) {
	go func() {
		for pool.Submit(context.Background(), func(ctx context.Context) { _ = pretend(ctx, mean) }) == nil {
		}
	}()
}

// steps is a hook that reports its progress.
func steps(total int, each time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		for done := range total {
			graceful.Progress(ctx, done, total)
			if err := pretend(ctx, each); err != nil {
				return err
			}
		}
		graceful.Progress(ctx, total, total)
		return nil
	}
}

// pretend stands for work that takes between a half and one and a half of mean.
func pretend(ctx context.Context, mean time.Duration) error {
	select {
	case <-time.After(mean/2 + rand.N(mean)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
