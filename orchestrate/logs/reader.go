package logs

import (
	"context"
	"slices"
	"strings"
	"time"
)

const (
	// MaxLines is the most lines that a reader begins with.
	MaxLines = 10_000
	// maxBatch is the most bytes that one call reads of a file.
	maxBatch = 2 << 20
	// maxLine is where a line is cut.
	maxLine = 8 << 10

	// lookAgain is how often a quiet reader asks whether the log has moved.
	lookAgain = 2 * time.Second
)

// stream is a file or a journal that is being followed.
type stream interface {
	// tail returns the last lines, and next those since. more says that next has left some unread.
	tail(ctx context.Context, lines int) ([]string, error)
	next(ctx context.Context) (lines []string, more bool, err error)
	close()
}

// Reader follows a log. It is not safe for concurrent use.
type Reader struct {
	Place   Place
	streams []stream
	find    func() (Place, error)
	looked  time.Time
}

// Open returns a reader at the end of a log, and its last lines. find says where the log is later on, since some
// programs begin a file with a new name each day.
func Open(ctx context.Context, place Place, lines int, find func() (Place, error)) (*Reader, []string, error) {
	r := &Reader{Place: place, find: find, looked: time.Now()}
	if place.journal.name != "" {
		r.streams = []stream{&journal{unit: place.journal}}
	}
	// The file that was written last ends the tail.
	for _, file := range slices.SortedStableFunc(slices.Values(place.Files), func(a, b File) int { return a.written.Compare(b.written) }) {
		r.streams = append(r.streams, &rotating{File: file})
	}
	var last []string
	for _, s := range r.streams {
		some, err := s.tail(ctx, lines)
		if err != nil {
			r.Close()
			return nil, nil, err
		}
		last = append(last, some...)
	}
	return r, last[max(0, len(last)-lines):], nil
}

// Next returns the lines that have come since the last call. more says that there are others already.
func (r *Reader) Next(ctx context.Context) (lines []string, more bool, err error) {
	for _, s := range r.streams {
		some, left, err := s.next(ctx)
		if err != nil {
			return nil, false, err
		}
		lines, more = append(lines, some...), more || left
	}
	if len(lines) == 0 && !more && time.Since(r.looked) >= lookAgain {
		r.looked = time.Now()
		more = r.move()
	}
	return lines, more, nil
}

// move goes on to a new file if the process has closed those that are being read.
func (r *Reader) move() (moved bool) {
	now, err := r.find()
	if err != nil || len(r.Place.Files) == 0 || slices.ContainsFunc(paths(r.Place.Files), now.has) {
		return false
	}
	// Only a new file is read from its start.
	if len(now.Files) == 0 || slices.ContainsFunc(paths(now.Files), r.Place.has) || r.isOpen(now.Files[0]) {
		return false
	}
	r.Close()
	r.Place, r.streams = now, nil
	for _, file := range now.Files {
		r.streams = append(r.streams, &rotating{File: file})
	}
	return true
}

// isOpen reports whether a file is one that is being read, under the name that a rotation has given it.
func (r *Reader) isOpen(file File) bool {
	return slices.ContainsFunc(r.streams, func(s stream) bool { return s.(*rotating).holds(file) })
}

// Close lets go of the files.
func (r *Reader) Close() {
	for _, s := range r.streams {
		s.close()
	}
}

// tidy drops a line's ending and cuts it to length. NULs are what a truncation under a writer leaves.
func tidy(line string) string {
	line = strings.TrimRight(strings.TrimLeft(line, "\x00\ufeff"), "\r\n")
	if len(line) > maxLine {
		line = line[:maxLine] + "…"
	}
	return strings.ToValidUTF8(line, "\uFFFD")
}
