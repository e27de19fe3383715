package ui

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"softstop.example/softstop/orchestrate"
)

// entry is a row in its place in the list.
type entry struct {
	*orchestrate.Row
	// key is the name in lower case.
	key         string
	rank, depth int
	children    []*entry
	// exited keeps the place of the cursor's row after its process has gone.
	exited bool
}

// mayHide keeps a fold from hiding a service, or a better match, under something less.
func (e *entry) mayHide(child *entry) bool {
	return e.rank <= child.rank && (e.IsService() || !child.IsService())
}

// The ways in which a word of the filter matches, best first.
const (
	isName = iota
	isNumber
	startsName
	inName
	inFact
	inCommand
	nearName
	nearCommand
	noMatch
)

// rank says how well a row matches all the words of a filter, which are in lower case. Lower is better.
func rank(row *orchestrate.Row, words []string) (total int, matches bool) {
	for _, word := range words {
		match := matchWord(row, word)
		if match == noMatch {
			return 0, false
		}
		total += match
	}
	return total, true
}

func matchWord(row *orchestrate.Row, word string) int {
	name := strings.ToLower(row.Name)
	port := ":" + strings.TrimPrefix(word, ":")
	isPort := func(p string) bool { return p == port || strings.HasPrefix(p, port+"/") }
	switch {
	case name == word:
		return isName
	case word == strconv.Itoa(row.PID) || slices.ContainsFunc(row.Ports, isPort):
		return isNumber
	case strings.HasPrefix(name, word):
		return startsName
	case strings.Contains(name, word):
		return inName
	case strings.Contains(strings.ToLower(row.User+" "+row.Host+" "+strings.Join(row.Ports, " ")), word):
		return inFact
	}
	command := strings.ToLower(row.Command)
	switch {
	case strings.Contains(command, word):
		return inCommand
	case strings.Trim(word, ":0123456789") == "": // a number that is nearly right is another number
		return noMatch
	case near(name, word, len(name)):
		return nearName
	case near(command, word, len(word)+2): // any letters at all can be found somewhere in a long command
		return nearCommand
	}
	return noMatch
}

// near reports whether some span bytes of s hold the letters of word in order.
func near(s, word string, span int) bool {
	for {
		start := strings.IndexByte(s, word[0])
		if start < 0 {
			return false
		}
		found := 0
		for i := start; i < min(start+span, len(s)) && found < len(word); i++ {
			if s[i] == word[found] {
				found++
			}
		}
		if found == len(word) {
			return true
		}
		s = s[start+1:]
	}
}

// order is a way to sort, named after its column.
type order int

const (
	byName order = iota
	byCPU
	byMemory
	byUptime
	byPID
	orderCount
)

func (l *listScreen) compare(a, b *entry) int {
	if a.rank != b.rank {
		return a.rank - b.rank
	}
	var by int
	switch l.order {
	case byName:
		by = cmp.Or(first(a.Protected == "", b.Protected == ""), first(a.IsService(), b.IsService()), first(a.PID != 0, b.PID != 0))
		if by == 0 {
			by = strings.Compare(a.key, b.key)
		}
	case byCPU:
		by = cmp.Compare(l.meter.readings[b.Ref].CPU, l.meter.readings[a.Ref].CPU)
	case byMemory:
		by = cmp.Compare(l.meter.readings[b.Ref].Memory, l.meter.readings[a.Ref].Memory)
	case byUptime:
		by = b.Started.Compare(a.Started)
	}
	return cmp.Or(by, strings.Compare(a.Host, b.Host), a.PID-b.PID)
}

// first sorts what holds before what does not.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// arrange filters, folds and sorts the rows.
func (l *listScreen) arrange() (shown []*entry) {
	type process struct {
		host string
		pid  int
	}
	words := strings.Fields(l.filter.text())
	onlyServices := l.onlyServices()
	var found []*entry
	parents := map[process]*entry{}
	for i := range l.rows {
		row := &l.rows[i]
		rank, matches := rank(row, words)
		// What has a parent may turn out to be a part of a service.
		leftOut := onlyServices && !row.IsService() && row.Parent == 0
		if !matches || leftOut {
			continue
		}
		e := &entry{Row: row, key: strings.ToLower(row.Name), rank: rank}
		found = append(found, e)
		if row.PID != 0 {
			parents[process{row.Host, row.PID}] = e
		}
	}
	var roots []*entry
	for _, e := range found {
		parent := parents[process{e.Host, e.Parent}]
		if parent != nil && parent.mayHide(e) {
			parent.children = append(parent.children, e)
		} else if !onlyServices || e.IsService() {
			roots = append(roots, e)
		}
	}
	var add func(level []*entry, depth int)
	add = func(level []*entry, depth int) {
		slices.SortFunc(level, l.compare)
		for _, e := range level {
			e.depth = depth
			shown = append(shown, e)
			if l.unfolded[e.Ref] {
				add(e.children, depth+1)
			}
		}
	}
	add(roots, 0)
	return shown
}
