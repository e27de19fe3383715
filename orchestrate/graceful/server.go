package graceful

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/report"
)

// firstRequestWait is how long after its accept that a connection may keep the listener open. Once Shutdown is
// called, net/http drops a request that it has not yet read, such as one behind a TLS handshake.
const firstRequestWait = 500 * time.Millisecond

// server follows an http.Server by events, because Shutdown polls for the end and can notice it 500 ms late.
type server struct {
	http *http.Server
	pool *pool

	mu                  sync.Mutex
	conns               map[net.Conn]*connection
	handlers, completed int64
	// busy counts the connections with a request being read or a response being sent.
	busy     int64
	shutDown bool
}

type connection struct {
	state    http.ConnState
	accepted time.Time
	// used happens when the first request reaches the handler, or when none will.
	used event
}

type connectionKey struct{}

// Server drains srv, and shows its requests in flight as a pool. Call it after setting srv's fields and before
// serving. The app starts srv itself, and Serve returns [http.ErrServerClosed] when the drain closes the listener.
func (a *App) Server(name string, srv *http.Server) {
	s := &server{http: srv, pool: newPool(servers, name, nil), conns: map[net.Conn]*connection{}}
	handler, connState, connContext, baseContext := srv.Handler, srv.ConnState, srv.ConnContext, srv.BaseContext
	if handler == nil {
		handler = http.DefaultServeMux
	}
	srv.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.count(1, 0)
		defer s.count(-1, 1)
		if c, ok := r.Context().Value(connectionKey{}).(*connection); ok {
			c.used.fire()
		}
		// Closing an idle connection races with the client's next request. One that is told to close does not.
		if !a.Ready() && r.Header.Get("Upgrade") == "" {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
	srv.BaseContext = func(l net.Listener) context.Context {
		ctx := context.Background()
		if baseContext != nil {
			ctx = baseContext(l)
		}
		// Never released: requests outlive their listener.
		ctx, _ = either(ctx, s.pool.cancelled)
		return ctx
	}
	srv.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if connContext != nil {
			ctx = connContext(ctx, conn)
		}
		return context.WithValue(ctx, connectionKey{}, s.accept(conn))
	}
	srv.ConnState = func(conn net.Conn, state http.ConnState) {
		if connState != nil {
			connState(conn, state)
		}
		s.follow(conn, state)
	}
	a.addPool(s.pool, s)
}

func (s *server) accept(conn net.Conn) *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[conn] = &connection{accepted: time.Now(), used: newEvent()}
	return s.conns[conn]
}

func (s *server) follow(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.conns[conn]
	if c == nil {
		return
	}
	if c.state == http.StateActive {
		s.busy--
	}
	c.state = state
	if state == http.StateActive {
		s.busy++
	}
	if state == http.StateClosed || state == http.StateHijacked {
		c.used.fire()
		delete(s.conns, conn)
		s.checkIdle()
	}
}

func (s *server) count(handlers, completed int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers += handlers
	s.completed += completed
	s.checkIdle()
}

// checkIdle waits for connections too, since a response is still in a buffer when its handler returns.
func (s *server) checkIdle() {
	if s.shutDown && s.handlers == 0 && len(s.conns) == 0 {
		s.pool.idle.fire()
	}
}

// unused lists the connections from which no request has been read.
func (s *server) unused() map[net.Conn]*connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := map[net.Conn]*connection{}
	for conn, c := range s.conns {
		if c.state == http.StateNew {
			found[conn] = c
		}
	}
	return found
}

func (s *server) refuse() {
	go func() {
		for _, c := range s.unused() {
			select {
			case <-c.used.Done():
			case <-time.After(time.Until(c.accepted.Add(firstRequestWait))):
			}
		}
		// With a context that has ended, Shutdown closes the listeners and the idle connections and returns.
		now := newEvent()
		now.fire()
		_ = s.http.Shutdown(now)
		for conn := range s.unused() {
			conn.Close()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.shutDown = true
		s.checkIdle()
	}()
}

// cancel does not wait, because closing a TLS connection writes to a client that may not be reading.
func (s *server) cancel() { go s.http.Close() }

func (s *server) counts() report.Pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return report.Pool{Active: max(s.handlers, s.busy), Completed: s.completed}
}

func (s *server) culprit() string { return "" }
