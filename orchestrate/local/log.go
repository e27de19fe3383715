package local

import (
	"context"
	"crypto/rand"
	"os"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/launch"
	"softstop.example/softstop/orchestrate/logs"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

const (
	// readerLife is how long a log stays open after it was last asked for.
	readerLife = time.Minute
	// mostPlaces bounds how many logs are remembered for processes that may have exited.
	mostPlaces = 4096
)

// openLogs are the logs that are being followed, by their cursors, and where each process's log was last found.
type openLogs struct {
	mu      sync.Mutex
	readers map[string]*openLog
	places  map[orchestrate.Ref]logs.Place
}

type openLog struct {
	mu sync.Mutex
	*logs.Reader
	expiry *time.Timer
}

// Log implements orchestrate.Host.
func (h *Host) Log(ctx context.Context, ref orchestrate.Ref, query orchestrate.LogQuery) (orchestrate.Log, error) {
	if query.After != "" {
		return h.logs.next(ctx, query.After)
	}
	if query.Lines < 0 || query.Lines > logs.MaxLines {
		return orchestrate.Log{}, fault.New("%d lines of a log are asked for", query.Lines).Try("give a number up to %d", logs.MaxLines)
	}
	findAgain := func() (logs.Place, error) { return h.findLog(ref) }
	place, err := findAgain()
	if err != nil {
		return orchestrate.Log{}, err
	}
	reader, lines, err := logs.Open(ctx, place, query.Lines, findAgain)
	if err != nil {
		return orchestrate.Log{}, err
	}
	return orchestrate.Log{Source: place.String(), Others: place.Others, Lines: lines, Next: h.logs.keep(reader)}, nil
}

func (h *Host) findLog(ref orchestrate.Ref) (logs.Place, error) {
	finder := h.finder()
	main := running(finder, ref)
	if main == nil {
		return h.lastLog(ref)
	}
	place, err := logOf(finder, main, h.serviceOf(finder, ref))
	if err == nil {
		h.logs.remember(ref, place)
	}
	return place, err
}

// rememberLogs finds the logs of a plan's first targets while they run, for a board that asks after their exit.
func (h *Host) rememberLogs(targets []event.Target) {
	const most = 64
	for _, t := range targets[:min(len(targets), most)] {
		_, _ = h.findLog(orchestrate.Ref{PID: t.PID, Stamp: t.Stamp})
	}
}

// logOf prefers the log that the file names, and then what the process has open.
func logOf(finder *find.Finder, main *proc.Process, service *config.Service) (logs.Place, error) {
	place, err := logs.Find(finder.Table, finder.TreeOf(main))
	if service == nil || service.Log == "" || service.Log == os.DevNull {
		return place, err
	}
	if _, missing := os.Lstat(service.Log); missing != nil && err == nil {
		return place, nil
	}
	return logs.At(service.Log, main), nil
}

// lastLog is the log of something that is not running.
func (h *Host) lastLog(ref orchestrate.Ref) (logs.Place, error) {
	if place, known := h.logs.recall(ref); known {
		return place, nil
	}
	service := h.file.Service(ref.Service)
	if service == nil {
		return logs.Place{}, fault.NoMatch("the process that had PID %d has exited, and its log is not known", ref.PID).
			Try("name its log with log: in softstop.yaml")
	}
	path := launch.Service{Service: service}.LogPath()
	if _, err := os.Lstat(path); os.IsNotExist(err) || path == os.DevNull {
		return logs.Place{}, fault.NoMatch("service %s is not running, and has no log at %s", service.Name, path).
			Try("name its log with log: in softstop.yaml")
	}
	return logs.At(path, nil), nil
}

func process(ref orchestrate.Ref) orchestrate.Ref {
	return orchestrate.Ref{PID: ref.PID, Stamp: ref.Stamp}
}

func (o *openLogs) remember(ref orchestrate.Ref, place logs.Place) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.places == nil || len(o.places) >= mostPlaces {
		o.places = map[orchestrate.Ref]logs.Place{}
	}
	o.places[process(ref)] = place
}

func (o *openLogs) recall(ref orchestrate.Ref) (logs.Place, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	place, known := o.places[process(ref)]
	return place, known
}

// keep returns the cursor of a reader, which it closes once nobody asks for it.
func (o *openLogs) keep(reader *logs.Reader) (cursor string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.readers == nil {
		o.readers = map[string]*openLog{}
	}
	cursor = rand.Text()
	open := &openLog{Reader: reader}
	open.expiry = time.AfterFunc(readerLife, func() {
		o.mu.Lock()
		delete(o.readers, cursor)
		o.mu.Unlock()
		open.mu.Lock()
		defer open.mu.Unlock()
		open.Close()
	})
	o.readers[cursor] = open
	return cursor
}

func (o *openLogs) next(ctx context.Context, cursor string) (orchestrate.Log, error) {
	o.mu.Lock()
	open := o.readers[cursor]
	o.mu.Unlock()
	lapsed := fault.New("the log was closed, since nothing had read it for a minute").Try("open it again")
	if open == nil {
		return orchestrate.Log{}, lapsed
	}
	open.mu.Lock()
	defer open.mu.Unlock()
	if !open.expiry.Stop() {
		return orchestrate.Log{}, lapsed
	}
	defer open.expiry.Reset(readerLife)
	lines, more, err := open.Next(ctx)
	return orchestrate.Log{Source: open.Place.String(), Lines: lines, Next: cursor, More: more}, err
}
