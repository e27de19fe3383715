package logs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/inside"
)

// open reads as the writer's user. A log outlives its writer, and is then looked for in softstop's own root.
func (f File) open() (*os.File, error) {
	view := f.view
	if f.writer != nil && !f.writer.StillRuns() {
		if view.InnerPID != view.PID {
			return nil, errors.New("its container has ended")
		}
		view = inside.View{User: view.User}
	}
	return view.Open(f.Path, os.O_RDONLY, 0)
}

// openWritten opens the very file that the process writes to, even if that has been deleted or replaced.
func (f File) openWritten() (*os.File, error) {
	if f.descriptor != "" && f.writer.StillRuns() {
		if file, err := (inside.View{User: f.view.User}).Open(f.descriptor, os.O_RDONLY, 0); err == nil {
			return file, nil
		}
	}
	return f.open()
}

// rotating follows a path from one file to the next.
type rotating struct {
	File
	// opened has the file that is at the path, and before it the last one, to which the writer may still be adding.
	opened []*growing
	// sawEnd is set once the writer's last line has been given. Its successor may go on in the same file.
	sawEnd bool
}

func (r *rotating) tail(_ context.Context, lines int) ([]string, error) {
	file, err := r.openWritten()
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, fault.New("user %s may not read the log %s", proc.UserName(r.view.UID), r.Path).
			Try("softstop reads a log with the rights of its process; let that user read it")
	}
	if err != nil {
		return nil, fault.New("cannot read the log %s: %v", r.Path, err).Try("log: in softstop.yaml names another")
	}
	r.opened = []*growing{{file: file}}
	return r.opened[0].tail(lines), nil
}

func (r *rotating) next(context.Context) (lines []string, more bool, err error) {
	// Asked before the read, so that nothing can be written in between.
	ended := r.writer != nil && !r.writer.StillRuns()
	r.reopen()
	for i, g := range r.opened {
		some, left := g.next()
		lines = append(lines, some...)
		if left {
			return lines, true, nil
		}
		justEnded := ended && !r.sawEnd
		movedOn := i+1 < len(r.opened) && r.opened[i+1].size() > 0
		if justEnded || movedOn {
			lines = append(lines, g.giveUpLine()...)
		}
	}
	r.sawEnd = ended
	const kept = 2
	if len(r.opened) > kept {
		r.opened[0].file.Close()
		r.opened = r.opened[1:]
	}
	return lines, false, nil
}

// reopen adds the file at the path, if that is a new one. Between two steps of a rotation there is none.
func (r *rotating) reopen() {
	file, err := r.open()
	if err != nil {
		return
	}
	if info, err := file.Stat(); err != nil || r.has(info) {
		file.Close()
		return
	}
	r.opened = append(r.opened, &growing{file: file})
}

func (r *rotating) holds(file File) bool {
	info, err := os.Stat(file.descriptor)
	return err == nil && r.has(info)
}

func (r *rotating) has(info fs.FileInfo) bool {
	return slices.ContainsFunc(r.opened, func(g *growing) bool {
		own, _ := g.file.Stat()
		return os.SameFile(own, info)
	})
}

func (r *rotating) close() {
	for _, g := range r.opened {
		g.file.Close()
	}
}

// growing follows one open file.
type growing struct {
	file   *os.File
	offset int64
	// before is the text just before offset. It changes if the file is emptied, however fast it fills again.
	before []byte
	// unfinished is the start of a line that has no end yet, as a buffered writer leaves after each block. shown says
	// that the tail has had all of it.
	unfinished []byte
	shown      bool
}

func (g *growing) read(from, to int64) []byte {
	text := make([]byte, max(0, to-from))
	n, _ := g.file.ReadAt(text, from)
	return text[:n]
}

func (g *growing) size() int64 {
	size, _ := g.file.Seek(0, io.SeekEnd)
	return size
}

// advance records that text has been read, which ends at offset.
func (g *growing) advance(offset int64, text []byte) {
	const remembered = 256
	g.before = append(g.before, text[max(0, len(text)-remembered):]...)
	g.before = g.before[max(0, len(g.before)-remembered):]
	g.offset = offset
}

func (g *growing) tail(count int) []string {
	end := g.size()
	var text []byte
	for span := int64(8 << 10); ; span *= 4 {
		from := max(0, end-span)
		text = g.read(from, end)
		if from == 0 || span >= maxBatch || bytes.Count(text, []byte{'\n'}) > count {
			g.advance(end, text)
			// The first line is only the end of one, unless it is all that there is.
			if _, rest, _ := bytes.Cut(text, []byte{'\n'}); from > 0 && len(rest) > 0 {
				text = rest
			}
			break
		}
	}
	var last []string
	for line := range bytes.Lines(text) {
		last = append(last, tidy(string(line)))
		last = last[max(0, len(last)-count):]
	}
	rest := text[bytes.LastIndexByte(text, '\n')+1:]
	g.unfinished, g.shown = slices.Clone(rest[:min(len(rest), maxLine+1)]), true
	return last
}

func (g *growing) next() (lines []string, more bool) {
	if !bytes.Equal(g.read(g.offset-int64(len(g.before)), g.offset), g.before) {
		// A writer that does not append goes on where it was, which leaves a hole.
		start, _ := g.file.Seek(0, unix.SEEK_DATA)
		g.offset, g.before = start, nil
		lines = g.giveUpLine()
	}
	size := g.size()
	text := g.read(g.offset, min(size, g.offset+maxBatch/8))
	g.advance(g.offset+int64(len(text)), text)
	for part := range bytes.Lines(text) {
		if len(g.unfinished) == 0 {
			part = bytes.TrimLeft(part, "\x00")
		}
		g.shown = false
		room := max(0, maxLine+1-len(g.unfinished))
		g.unfinished = append(g.unfinished, part[:min(len(part), room)]...)
		if bytes.HasSuffix(part, []byte{'\n'}) {
			lines, g.unfinished = append(lines, tidy(string(g.unfinished))), g.unfinished[:0]
		}
	}
	return lines, g.offset < size
}

// giveUpLine returns the line that will now never be finished, if there is one.
func (g *growing) giveUpLine() (lines []string) {
	if len(g.unfinished) > 0 && !g.shown {
		lines = []string{tidy(string(g.unfinished))}
	}
	g.unfinished = nil
	return lines
}
