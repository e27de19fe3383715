package report

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Client is softstop's end of a connection. Whatever the app sends, or fails to read, its memory is bounded and
// none of its methods waits for the app for more than a moment.
type Client struct {
	conn    io.ReadWriteCloser
	greeted chan struct{}
	synced  chan struct{}
	ended   chan struct{}
	stacks  chan string
	writing chan struct{}
	// unsent is the stage message that has yet to be written. A newer one replaces it.
	unsent atomic.Pointer[Message]

	mu     sync.Mutex
	app    tracker
	notify func(urgent bool)
}

// NewClient reads from conn until it ends or the client is closed.
func NewClient(conn io.ReadWriteCloser) *Client {
	c := &Client{
		conn: conn, greeted: make(chan struct{}), synced: make(chan struct{}), ended: make(chan struct{}),
		stacks: make(chan string, 1), writing: make(chan struct{}, 1), notify: func(bool) {},
	}
	go c.read()
	return c
}

func (c *Client) read() {
	greet, sync := sync.OnceFunc(func() { close(c.greeted) }), sync.OnceFunc(func() { close(c.synced) })
	eachMessage(c.conn, func(m Message) {
		if m.Type == TypeStacks {
			select {
			case c.stacks <- m.Text:
			default:
			}
			return
		}
		c.mu.Lock()
		changed, notify := c.app.apply(m, time.Now()), c.notify
		c.mu.Unlock()
		switch m.Type {
		case TypeHello:
			greet()
		case TypePhase:
			sync()
		}
		if changed {
			notify(m.Type == TypePhase)
		}
	})
	greet()
	sync()
	close(c.ended)
	c.mu.Lock()
	notify := c.notify
	c.mu.Unlock()
	notify(true)
}

// eachMessage skips lines that are too long or are not JSON.
func eachMessage(from io.Reader, take func(Message)) {
	reader := bufio.NewReader(from)
	var line []byte
	for {
		part, err := reader.ReadSlice('\n')
		if len(line) <= MaxLine {
			line = append(line, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		var m Message
		if len(line) <= MaxLine+1 {
			// A field of the wrong type is left at zero, like one that is absent.
			_ = json.Unmarshal(line, &m)
		}
		if m.Type != "" {
			take(m)
		}
		if err != nil {
			return
		}
		line = line[:0]
	}
}

// Notify sets what is called, from another goroutine, when there is news to Take. A new phase and the end of the
// connection are urgent.
func (c *Client) Notify(notify func(urgent bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.notify = notify
}

// Greeted is closed at the app's hello, or when the connection ends.
func (c *Client) Greeted() <-chan struct{} { return c.greeted }

// Synced is closed at the first phase, which the libraries send after their whole state, or when the connection ends.
func (c *Client) Synced() <-chan struct{} { return c.synced }

// Finished is closed when everything that the app sent has been read.
func (c *Client) Finished() <-chan struct{} { return c.ended }

// Ended reports whether everything that the app sent has been read.
func (c *Client) Ended() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// Status returns the app's present state.
func (c *Client) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.app.Status
	s.Pools, s.Hooks = slices.Clone(s.Pools), slices.Clone(s.Hooks)
	return s
}

// Take returns what has happened since the last call.
func (c *Client) Take() News {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.app.take()
}

// Tell sends a stage and its time left. It waits briefly for the write, so that the message arrives before a signal
// that follows it.
func (c *Client) Tell(stage Stage, left time.Duration) {
	if c.unsent.Swap(&Message{Type: TypeStage, Stage: stage, MS: max(1, left.Milliseconds())}) != nil {
		return // an earlier call is still stuck behind the app, and will write this instead
	}
	c.writeSoon(func() *Message { return c.unsent.Swap(nil) })
}

// Send sends a message, and waits briefly for the write.
func (c *Client) Send(m Message) { c.writeSoon(func() *Message { return &m }) }

func (c *Client) writeSoon(next func() *Message) {
	written := make(chan struct{})
	go func() {
		c.write(next)
		close(written)
	}()
	select {
	case <-written:
	case <-time.After(5 * time.Millisecond):
	}
}

func (c *Client) write(next func() *Message) {
	c.writing <- struct{}{}
	defer func() { <-c.writing }()
	line, _ := json.Marshal(next())
	_, _ = c.conn.Write(append(line, '\n'))
}

// Stacks asks for the app's stacks.
func (c *Client) Stacks(ctx context.Context) (string, error) {
	if !c.Status().Can(CanStacks) {
		return "", errors.New("the app does not offer its stacks")
	}
	select {
	case <-c.stacks: // a late answer to an earlier question
	default:
	}
	go c.write(func() *Message { return &Message{Type: TypeStacks} })
	select {
	case text := <-c.stacks:
		return text, nil
	case <-c.ended:
		return "", errors.New("the app has closed its socket")
	case <-ctx.Done():
		return "", errors.New("the app did not send its stacks in time")
	}
}

// Close ends the connection.
func (c *Client) Close() { _ = c.conn.Close() }
