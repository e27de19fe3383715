package graceful

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/proc/proctest"
)

const fixtureVariable = "GRACEFUL_FIXTURE"

// TestMain doubles as the apps that the tests stop, so that they have the race detector whenever the tests do.
func TestMain(m *testing.M) {
	switch os.Getenv(fixtureVariable) {
	case "":
		// Under nohup or in the background these are ignored, and the apps would inherit that.
		for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
			if signal.Ignored(sig) {
				signal.Notify(make(chan os.Signal, 1), sig)
			}
		}
		proctest.Main(m)
	case "ordered":
		orderedService()
	case "unordered":
		unorderedService()
	case "simple":
		simpleApp()
	case "troubled":
		troubledApp()
	}
}

func says(line string) func(context.Context) error {
	return func(context.Context) error { fmt.Println(line); return nil }
}

func waitAndSay(app *App) {
	fmt.Println("ready")
	fmt.Println("result:", app.Wait())
}

// simpleApp has a task that lasts until its standard input ends.
func simpleApp() {
	app := New("simple")
	app.OnDrain("leave", says("ran leave"))
	_ = app.Pool("workers", 1).Submit(context.Background(), func(context.Context) {
		<-app.Draining()
		_, _ = os.Stdin.Read(make([]byte, 1))
	})
	app.OnStop("outbox", func(ctx context.Context) error {
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(app.Stop)
		}
		callers.Wait()
		return says("ran outbox")(ctx)
	})
	app.OnStop("db", says("ran db"), After("outbox"))
	waitAndSay(app)
}

func deafTask(context.Context)       { select {} }
func deafHook(context.Context) error { select {} }

func troubledApp() {
	app := New("troubled", DrainTimeout(0))
	workers := app.Pool("workers", 1)
	started := make(chan struct{})
	_ = workers.Submit(context.Background(), func(context.Context) { close(started) })
	for range 3 {
		_ = workers.Submit(context.Background(), deafTask)
	}
	<-started
	app.OnStop("throws", func(context.Context) error { panic("boom") })
	app.OnStop("hangs", deafHook, After("throws"), Timeout(100*time.Millisecond))
	app.OnStop("later", says("ran later"), After("hangs"), Timeout(time.Minute))
	waitAndSay(app)
}

// service takes a request, uses its database and leaves a task that uses it again.
type service struct {
	closed                        atomic.Bool
	accepted, stored, foundClosed atomic.Int64
}

func (s *service) useDB() {
	time.Sleep(2 * time.Millisecond)
	if s.closed.Load() {
		s.foundClosed.Add(1)
	}
}

func (s *service) closeDB(context.Context) error { s.closed.Store(true); return nil }

func (s *service) server(submit func(func(context.Context)) error) *http.Server {
	return &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if s.accepted.Add(1) == 50 {
			fmt.Println("loaded")
		}
		s.useDB()
		if submit(func(context.Context) { s.useDB(); s.stored.Add(1) }) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})}
}

func (s *service) run(srv *http.Server, wait func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Getenv("PORT"))
	if err != nil {
		panic(err)
	}
	go func() { _ = srv.Serve(listener) }()
	fmt.Println("ready")
	wait()
	fmt.Println("totals:", s.accepted.Load(), s.stored.Load(), s.foundClosed.Load())
}

func orderedService() {
	var s service
	app := New("ordered")
	workers := app.Pool("workers", 4, Queue(16))
	srv := s.server(func(task func(context.Context)) error { return workers.Submit(context.Background(), task) })
	app.Server("http", srv)
	app.OnStop("db", s.closeDB)
	s.run(srv, func() { _ = app.Wait() })
}

// unorderedService has the same three things to stop, each in a hook of its own, and runs the hooks all at once.
func unorderedService() {
	var s service
	var workers, hooks sync.WaitGroup
	tasks, quit := make(chan func(context.Context), 16), make(chan struct{})
	for range 4 {
		workers.Go(func() {
			for task := <-tasks; task != nil; task = <-tasks {
				task(context.Background())
			}
		})
	}
	srv := s.server(func(task func(context.Context)) error {
		select {
		case tasks <- task:
			return nil
		case <-quit:
			return errors.New("stopped")
		}
	})
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	s.run(srv, func() {
		<-terminated.Done()
		hooks.Go(func() {
			limit, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
			defer cancel()
			_ = srv.Shutdown(limit)
		})
		hooks.Go(func() { _ = s.closeDB(context.Background()) })
		hooks.Go(func() {
			close(quit)
			for range 4 {
				tasks <- nil
			}
			workers.Wait()
		})
		hooks.Wait()
	})
}
