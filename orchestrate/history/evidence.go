package history

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc/fault"
)

const (
	maxEvidence = 1 << 20
	cutMark     = "\n[cut at 1 MiB]\n"
)

// SaveEvidence keeps the text that says why a process was stuck, and returns its path.
func SaveEvidence(name string, pid int, text string) (path string, err error) {
	s, err := locate()
	if err != nil {
		return "", err
	}
	name = strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) || c == '.' || c == '-' {
			return c
		}
		return '_'
	}, name)
	file, err := s.create(time.Now(), fmt.Sprintf("-%.40s-%d%s", name, pid, evidenceEnding))
	if err != nil {
		return "", err
	}
	// People read it with cat, and names, reports and stacks are the target's own text.
	text = words.CleanLines(text)
	if len(text) > maxEvidence {
		text = text[:maxEvidence-len(cutMark)] + cutMark
	}
	_, err = file.WriteString(text)
	if err = cmp.Or(err, file.Close()); err != nil {
		os.Remove(file.Name())
		return "", err
	}
	s.keepBounded(s.tally(max(1, blocks(int64(len(text))))))
	return file.Name(), nil
}

// ReadEvidence returns what SaveEvidence has kept. It reads no other file, since the path may come from another host.
func ReadEvidence(path string) (string, error) {
	s, err := locate()
	if err != nil {
		return "", err
	}
	name := filepath.Base(path)
	if _, ours := timeOf(name); !ours || path != s.path(name) || !strings.HasSuffix(name, evidenceEnding) {
		return "", fault.New("%s is not evidence that softstop has saved", path).Try("evidence is kept in %s", s)
	}
	file, err := s.open(name)
	if err != nil {
		return "", fault.New("cannot read the evidence: %v", err).Try("old evidence makes room for new")
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxEvidence))
	return string(text), err
}
