package history

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"softstop.example/softstop/proc/inside"
)

const (
	notesFolder = "services"
	keptNotes   = 4000
)

// SaveNote keeps a few facts about a service for later runs, in place of the last note of that name.
func SaveNote(name string, text []byte) error {
	s, err := locate()
	if err != nil {
		return err
	}
	return inside.Replace(s.path(filepath.Join(notesFolder, name)), text, 0o600, 0o700)
}

// ReadNote returns what this user's SaveNote has kept.
func ReadNote(name string) ([]byte, error) {
	s, err := locate()
	if err != nil {
		return nil, err
	}
	file, err := s.open(filepath.Join(notesFolder, name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return nil, errors.New("the note is another user's")
	}
	return io.ReadAll(io.LimitReader(file, maxEvidence))
}

func (s store) pruneNotes() {
	entries, _ := os.ReadDir(s.path(notesFolder))
	if len(entries) <= keptNotes {
		return
	}
	written := map[fs.DirEntry]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			written[entry] = info.ModTime()
		}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return written[b].Compare(written[a]) })
	for _, entry := range entries[keptNotes:] {
		_ = inside.Remove(s.path(filepath.Join(notesFolder, entry.Name())))
	}
}
