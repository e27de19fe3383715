// Package history keeps a record of each run, and the evidence of why a target was stuck. docs/history.md specifies
// the files, which every later release must still read.
package history

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"softstop.example/softstop/proc/inside"
)

const (
	recordEnding   = ".jsonl"
	evidenceEnding = ".txt"
	// idLayout is in UTC and has its "." replaced, so that names sort by time.
	idLayout = "20060102-150405.000000"

	// A file counts in whole blocks, as it does on a disk.
	block = 4 << 10
	// keptBytes is for records, and again for evidence, so that a few thread dumps do not push out every record.
	keptBytes = 12 << 20
	// tallyName is a file that gains a byte for each block written since the last pruning.
	tallyName = "unpruned"
	// pruneAfter is in blocks.
	pruneAfter = 256
)

// store is the folder of the history.
type store string

// locate never gives root a folder that another user controls, as the HOME that sudo passes on can be.
func locate() (store, error) {
	const underHome = ".local/state/softstop"
	dir := filepath.Join(os.Getenv("XDG_STATE_HOME"), "softstop")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(os.Getenv("HOME"), underHome)
	}
	if filepath.IsAbs(dir) && (os.Geteuid() != 0 || !othersOwn(dir)) {
		return store(dir), nil
	}
	self, err := user.LookupId(fmt.Sprint(os.Geteuid()))
	if err != nil || !filepath.IsAbs(self.HomeDir) {
		return "", errors.New("this user has no home folder; set XDG_STATE_HOME")
	}
	return store(filepath.Join(self.HomeDir, underHome)), nil
}

func othersOwn(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		info, err := os.Lstat(path)
		if err != nil {
			continue
		}
		if info.Sys().(*syscall.Stat_t).Uid != 0 {
			return true
		}
		if info.Mode().Type() == fs.ModeSymlink {
			if to, err := filepath.EvalSymlinks(path); err != nil || othersOwn(to) {
				return true
			}
		}
	}
	return false
}

func (s store) path(name string) string { return filepath.Join(string(s), name) }

func idAt(t time.Time) string { return strings.Replace(t.UTC().Format(idLayout), ".", "-", 1) }

// timeOf reads the ID that a file's name starts with.
func timeOf(name string) (time.Time, bool) {
	dot := strings.Index(idLayout, ".")
	if len(name) < len(idLayout) || name[dot] != '-' {
		return time.Time{}, false
	}
	t, err := time.Parse(idLayout, name[:dot]+"."+name[dot+1:len(idLayout)])
	return t, err == nil
}

// create makes a private file whose name is a new ID and the suffix.
func (s store) create(at time.Time, suffix string) (*os.File, error) {
	for ; ; at = at.Add(time.Microsecond) {
		file, err := inside.Create(s.path(idAt(at)+suffix), os.O_EXCL, 0o700)
		if !errors.Is(err, fs.ErrExist) {
			return file, err
		}
	}
}

// open waits for no pipe and follows no link that has been put in a file's place.
func (s store) open(name string) (*os.File, error) {
	return os.OpenFile(s.path(name), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}

// names lists the files of one kind, newest first.
func (s store) names(ending string) (names []string, err error) {
	entries, err := os.ReadDir(string(s))
	for _, entry := range slices.Backward(entries) {
		if _, ours := timeOf(entry.Name()); ours && entry.Type().IsRegular() && strings.HasSuffix(entry.Name(), ending) {
			names = append(names, entry.Name())
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return names, err
}

func blocks(size int64) int64 { return (size + block - 1) / block }

// tally notes that blocks have been written, and returns how many have been since the last pruning.
func (s store) tally(written int64) int64 {
	file, err := inside.Create(s.path(tallyName), os.O_APPEND, 0)
	if err != nil {
		return 2 * pruneAfter
	}
	defer file.Close()
	_, writeErr := file.WriteString(strings.Repeat(".", int(written)))
	info, err := file.Stat()
	if cmp.Or(writeErr, err) != nil {
		return 2 * pruneAfter
	}
	return info.Size()
}

// keepBounded prunes once enough has been written. It leaves that to the background, until runs that end sooner have
// cut it off too often.
func (s store) keepBounded(unpruned int64) {
	if unpruned >= 2*pruneAfter {
		pruning.Lock()
		s.prune()
	} else if unpruned >= pruneAfter && pruning.TryLock() {
		go s.prune()
	}
}

var pruning sync.Mutex

// prune removes the oldest files, and unlocks pruning.
func (s store) prune() {
	defer pruning.Unlock()
	for _, ending := range []string{recordEnding, evidenceEnding} {
		names, _ := s.names(ending)
		var total int64
		for i, name := range names {
			if info, err := os.Lstat(s.path(name)); err == nil {
				total += max(1, blocks(info.Size())) * block
			}
			if total > keptBytes && i > 0 {
				os.Remove(s.path(name))
			}
		}
	}
	s.pruneNotes()
	os.Remove(s.path(tallyName))
}
