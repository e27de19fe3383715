package loss

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"syscall"
	"time"
)

// clients keep a program busy, and count what becomes of their requests.
type clients struct {
	cancel context.CancelFunc
	all    sync.WaitGroup

	mu                     sync.Mutex
	answered, cut, refused int
	lastAnswer             time.Time
	lastError              error
}

// keepAsking starts 8 clients, each of which makes one request after another.
func (c *clients) keepAsking(ask func(takes time.Duration) error) {
	ctx, cancel := context.WithCancel(context.Background())
	c.cancel = cancel
	for i := range uint64(8) {
		c.all.Go(func() {
			random := rand.New(rand.NewPCG(i, 0))
			for ctx.Err() == nil {
				err := ask(time.Duration(400+random.IntN(800)) * time.Millisecond)
				c.count(err)
				if err != nil {
					time.Sleep(100 * time.Millisecond)
				}
			}
		})
	}
}

func (c *clients) count(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastError = cmp.Or(err, c.lastError)
	switch {
	case err == nil:
		c.answered++
		c.lastAnswer = time.Now()
	case errors.Is(err, syscall.ECONNREFUSED):
		c.refused++
	default:
		c.cut++
	}
}

func (c *clients) answers() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.answered
}

// finish lets each client see its last request out.
func (c *clients) finish() {
	if c.cancel != nil {
		c.cancel()
		c.all.Wait()
	}
}

// post makes a request on a new connection. A POST is never sent twice.
func post(port int, takes time.Duration) error {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	answer, err := client.Post(fmt.Sprintf("http://127.0.0.1:%d/order?ms=%d", port, takes.Milliseconds()), "", nil)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if _, err := io.ReadAll(answer.Body); err != nil {
		return err
	}
	if answer.StatusCode != http.StatusOK {
		return errors.New(answer.Status)
	}
	return nil
}
