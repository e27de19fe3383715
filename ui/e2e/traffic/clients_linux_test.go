package traffic

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync"
	"time"
)

// fate is what became of a request.
type fate int

const (
	answered fate = iota
	refused
	// cut had a connection of its own, or part of its answer.
	cut
	// dropped was sent on a kept connection, and got nothing. The ledger tells whether it was begun.
	dropped
)

// client sends POSTs, which no client may send again, over one connection at a time.
type client struct {
	http.Client
	scheme string
}

func (s *server) client(keepAlive bool) *client {
	transport := &http.Transport{
		DisableKeepAlives: !keepAlive,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, s.network, s.address)
		},
	}
	s.t.Cleanup(transport.CloseIdleConnections)
	c := &client{Client: http.Client{Transport: transport}, scheme: "http"}
	if s.tls {
		c.scheme = "https"
	}
	return c
}

// slowly passes on size bytes at a time.
type slowly struct {
	io.Reader
	size int
}

func (s slowly) Read(p []byte) (int, error) {
	time.Sleep(20 * time.Millisecond)
	return s.Reader.Read(p[:min(len(p), s.size)])
}

func (c *client) post(path string) fate {
	var reused bool
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reused = info.Reused }}
	request, _ := http.NewRequestWithContext(httptrace.WithClientTrace(context.Background(), trace),
		http.MethodPost, c.scheme+"://server"+path, strings.NewReader("order"))
	if path == "/upload" {
		const size = 50 << 10
		request.Body, request.ContentLength = io.NopCloser(slowly{strings.NewReader(strings.Repeat("x", size)), 1 << 10}), size
	}
	response, err := c.Do(request)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return refused
	}
	if err != nil && reused {
		return dropped
	}
	if err != nil {
		return cut
	}
	defer response.Body.Close()
	for err == nil {
		_, err = io.CopyN(io.Discard, response.Body, 512<<10)
		if path == "/download" {
			time.Sleep(25 * time.Millisecond)
		}
	}
	if !errors.Is(err, io.EOF) || response.StatusCode != http.StatusOK {
		return cut
	}
	return answered
}

// load is some clients at work.
type load struct {
	running sync.WaitGroup
	mu      sync.Mutex
	fates   [dropped + 1]int
}

func (l *load) note(f fate) fate {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fates[f]++
	return f
}

// send sends one request for each path, and returns once the server has begun them.
func (s *server) send(paths ...string) *load {
	l, before := &load{}, s.ledger("begin")
	for _, path := range paths {
		c := s.client(true)
		l.running.Go(func() { l.note(c.post(path)) })
	}
	s.awaitBegun(before + len(paths))
	return l
}

// steady has 8 clients send one request after another, each until it is refused.
func (s *server) steady(keepAlive bool, each time.Duration) *load {
	const clients = 8
	l := &load{}
	for i := range clients {
		// Their paces differ, so that they are never all between two requests.
		c, path := s.client(keepAlive), "/"+strconv.Itoa(int(each.Milliseconds())*(clients+i)/clients)
		l.running.Go(func() {
			for l.note(c.post(path)) != refused {
			}
		})
	}
	s.awaitBegun(clients + 4)
	return l
}

func (l *load) wait() [dropped + 1]int {
	l.running.Wait()
	return l.fates
}
