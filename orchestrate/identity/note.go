package identity

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/proc"
)

// Note is the process that this user's softstop last started or began to stop as a service. By it a service is known
// once it has closed its port, and its user once it has crashed. The zero Note is none.
type Note struct {
	Owner Owner  `json:"owner"`
	PID   int    `json:"pid"`
	Birth string `json:"birth"`
	// UID is whom it was launched as.
	UID int `json:"uid"`
	// Start is nil for a process that softstop did not start.
	Start *Start `json:"start,omitempty"`
}

// Start is what softstop knows from having started a process.
type Start struct {
	// Origin is the PID of the command.
	Origin int `json:"origin"`
	// Changed has, by name, the limits, nice and umask that the service changed as it started.
	Changed map[string]Change `json:"changed,omitempty"`
	// Given is the mark's, for a process that has wiped that.
	Given string `json:"given,omitempty"`
	// EnvSum is a digest that shows whether the process has changed its environment since.
	EnvSum       string `json:"env_sum"`
	WrotePidfile bool   `json:"wrote_pidfile,omitempty"`
}

// Change is a number that a start command was given, and what it was once the service was ready.
type Change struct {
	Given int64 `json:"given"`
	Ready int64 `json:"ready"`
}

// Recall returns the note of a service.
func Recall(file *config.File, service *config.Service) Note { return read(serviceKey(file, service)) }

// Remember notes a service's process. Without a start, it keeps what is already known of that process.
func Remember(file *config.File, service *config.Service, p *proc.Process, uid int, start *Start) error {
	if start == nil && Recall(file, service).IsOf(p) {
		return nil
	}
	text, err := json.Marshal(Note{OwnerOf(file, service), p.PID, p.Birth(), uid, start})
	if err != nil {
		return err
	}
	if _, marked := Carried(p); start != nil && !marked {
		err = history.SaveNote(processKey(p.PID), text)
	}
	return errors.Join(err, history.SaveNote(serviceKey(file, service), text))
}

// IsOf reports whether the note is about this very process.
func (n Note) IsOf(p *proc.Process) bool { return n.PID != 0 && n.PID == p.PID && n.Birth == p.Birth() }

// Survivor returns the noted process if it still runs as the service of that owner. One that softstop only found does
// not outlast a change of the selectors, which may have been wrong.
func (n Note) Survivor(table *proc.Table, owner Owner) *proc.Process {
	if n.PID == 0 || n.Start == nil && n.Owner.Selector != owner.Selector {
		return nil
	}
	if p := table.Get(n.PID); p.Running() && n.IsOf(p) {
		return p
	}
	return nil
}

func read(key string) (note Note) {
	if text, err := history.ReadNote(key); err != nil || json.Unmarshal(text, &note) != nil {
		return Note{}
	}
	return note
}

func serviceKey(file *config.File, service *config.Service) string {
	sum := sha256.Sum256([]byte(file.Path))
	return fmt.Sprintf("%s-%x", service.Name, sum[:8])
}

func processKey(pid int) string { return fmt.Sprint(pid) }
