// Package identity is what softstop itself knows of a service's process: the mark on what it has started, and a note
// of the process that it last started or stopped.
package identity

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

// Variable holds the mark, which all that a start command makes will inherit.
const Variable = "SOFTSTOP_START"

// Owner stands for a service of a file, by checksums.
type Owner struct{ Name, File, Dir, Selector uint32 }

// OwnerOf returns the Owner of a service.
func OwnerOf(file *config.File, service *config.Service) Owner {
	sum := func(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }
	return Owner{sum(service.Name), sum(file.Path), sum(service.Dir), sum(service.Selector.String())}
}

// Same reports whether two are one service, which may have been given another folder, or its file another place.
func (o Owner) Same(other Owner) bool {
	return o.Name == other.Name && (o.File == other.File || o.Dir == other.Dir)
}

// Mark says which start a process comes from.
type Mark struct {
	Owner
	// Pane is what PaneOf makes of the environment that the start command was given.
	Pane uint32
	// Given describes the environment that the start command was given, without its values.
	Given string
	// Origin is the PID of the start command, which leads its session.
	Origin int
}

// Prefix is the variable's value up to the PID, which only the new process knows in time.
func (m Mark) Prefix() string {
	return fmt.Sprintf("%x-%x-%x-%x-%x:%s:", m.Name, m.File, m.Dir, m.Selector, m.Pane, m.Given)
}

// ParseMark reads the variable's value.
func ParseMark(value string) (m Mark, ok bool) {
	sums, rest, _ := strings.Cut(value, ":")
	given, pid, ok := strings.Cut(rest, ":")
	if !ok {
		return Mark{}, false
	}
	for _, field := range []*uint32{&m.Name, &m.File, &m.Dir, &m.Selector, &m.Pane} {
		var text string
		text, sums, _ = strings.Cut(sums, "-")
		sum, err := strconv.ParseUint(text, 16, 32)
		if err != nil {
			return Mark{}, false
		}
		*field = uint32(sum)
	}
	origin, err := strconv.Atoi(pid)
	m.Given, m.Origin = given, origin
	return m, err == nil
}

// Carried returns the mark in a process's environment. Its user could have put it there.
//
// A multiplexer that a start has launched hands the mark to whatever anyone runs in it later, so there it does not count.
func Carried(p *proc.Process) (Mark, bool) {
	mark, ok := ParseMark(p.Getenv(Variable))
	if !ok {
		return Mark{}, false
	}
	if pane := PaneOf(p.Getenv); pane != 0 && pane != mark.Pane {
		return Mark{}, false
	}
	return mark, true
}

// PaneOf is a checksum of the multiplexer's window that an environment comes from, or 0 for none.
func PaneOf(getenv func(name string) string) uint32 {
	var pane string
	for _, name := range []string{"TMUX", "TMUX_PANE", "STY", "ZELLIJ_SESSION_NAME"} {
		pane += getenv(name)
	}
	return crc32.ChecksumIEEE([]byte(pane))
}

// MarkOf is Carried, also for a server that softstop has started and that has wiped its environment.
func MarkOf(p *proc.Process) (Mark, bool) {
	if mark, ok := Carried(p); ok {
		return mark, true
	}
	note := read(processKey(p.PID))
	if !note.IsOf(p) || note.Start == nil {
		return Mark{}, false
	}
	return Mark{Owner: note.Owner, Origin: note.Start.Origin}, true
}
