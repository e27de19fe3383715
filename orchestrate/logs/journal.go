package logs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"softstop.example/softstop/proc/fault"
)

// journalUnit is a unit of the system's manager, or with user set of the manager of uid.
type journalUnit struct {
	name string
	user bool
	uid  int
}

// journal follows a unit through journalctl, with the operator's own rights: the unit cannot choose what it opens.
type journal struct {
	unit   journalUnit
	cursor string
}

// message is a string, or a list of bytes if it holds control characters.
type message string

func (m *message) UnmarshalJSON(text []byte) error {
	var raw []byte
	if json.Unmarshal(text, (*string)(m)) != nil && json.Unmarshal(text, &raw) == nil {
		*m = message(raw)
	}
	return nil
}

func (j *journal) tail(ctx context.Context, count int) ([]string, error) {
	// Even for no lines it takes one entry to learn where the end is.
	lines, more, err := j.read(ctx, fmt.Sprint("--lines=", max(count, 1)))
	for more && err == nil {
		lines, more, err = j.next(ctx)
	}
	return lines[max(0, len(lines)-count):], err
}

func (j *journal) next(ctx context.Context) (lines []string, more bool, err error) {
	if j.cursor == "" {
		return j.read(ctx, "--no-tail")
	}
	return j.read(ctx, "--after-cursor="+j.cursor)
}

func (j *journal) read(ctx context.Context, from string) (lines []string, more bool, err error) {
	args := []string{"--quiet", "--all", "--output=json", "--output-fields=MESSAGE", from}
	if j.unit.user {
		args = append(args, "_SYSTEMD_USER_UNIT="+j.unit.name, fmt.Sprint("_UID=", j.unit.uid))
	} else {
		args = append(args, "--unit="+j.unit.name)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, "journalctl", args...)
	cmd.Stderr = &complaint
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, false, j.unreadable(err.Error())
	}
	// An entry is mostly its cursor and its times.
	budget := &io.LimitedReader{R: out, N: 4 * maxBatch}
	before := j.cursor
	lines = j.decode(budget)
	if budget.N == 0 {
		cancel()
	}
	err = cmd.Wait()
	switch {
	case budget.N == 0 && j.cursor == before:
		err = errors.New("an entry is too large")
	case budget.N == 0:
		return lines, true, nil
	}
	if err != nil {
		return nil, false, j.unreadable(cmp.Or(strings.TrimSpace(complaint.String()), err.Error()))
	}
	return lines, false, nil
}

func (j *journal) decode(entries io.Reader) (lines []string) {
	decoder := json.NewDecoder(entries)
	for {
		var entry struct {
			Cursor  string  `json:"__CURSOR"`
			Message message `json:"MESSAGE"`
		}
		if decoder.Decode(&entry) != nil {
			return lines
		}
		j.cursor = entry.Cursor
		for line := range strings.Lines(string(entry.Message)) {
			lines = append(lines, tidy(line))
		}
	}
}

func (j *journal) unreadable(why string) error {
	return fault.New("cannot read the journal of %s: %.200s", j.unit.name, why).Try("run softstop with sudo, or join the group systemd-journal")
}

func (*journal) close() {}
