package launch

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/orchestrate/identity"
	"softstop.example/softstop/proc/procfs"
)

// surroundings are what a process has from the one that launched it, besides its user, folder, environment and files.
type surroundings struct {
	Umask, Nice int64
	// Limits are by the kernel's number for each resource.
	Limits []limit
	// OOMScore and CPUs are as /proc writes them.
	OOMScore, CPUs string
}

// limit has -1 for unlimited.
type limit struct {
	Name       string
	Soft, Hard int64
}

// readSurroundings returns nil where there is no /proc. All that it reads is open to every user.
func readSurroundings(pid int) *surroundings {
	status := readFields(pid)
	umask, err := strconv.ParseInt(status["Umask"], 8, 0)
	if err != nil { // before Linux 4.7
		umask = 0o022
	}
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, pid)
	s := &surroundings{Umask: umask, Nice: int64(20 - priority), OOMScore: readText(pid, "oom_score_adj"), CPUs: status["Cpus_allowed"]}
	const nameWidth = 26
	for _, line := range strings.Split(readText(pid, "limits"), "\n")[1:] {
		values := strings.Fields(line[nameWidth:])
		name := strings.TrimSpace(strings.TrimPrefix(line[:nameWidth], "Max"))
		s.Limits = append(s.Limits, limit{name, limitValue(values[0]), limitValue(values[1])})
	}
	if s.Limits == nil || priority <= 0 {
		return nil
	}
	return s
}

func limitValue(text string) int64 {
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return -1
	}
	return value
}

// numbers gives the place of each number by its name.
func (s *surroundings) numbers() map[string]*int64 {
	numbers := map[string]*int64{"umask": &s.Umask, "nice": &s.Nice}
	for i := range s.Limits {
		l := &s.Limits[i]
		numbers["soft "+l.Name], numbers["hard "+l.Name] = &l.Soft, &l.Hard
	}
	return numbers
}

// changesTo lists the numbers that differ in a later reading.
func (s *surroundings) changesTo(ready *surroundings) map[string]identity.Change {
	if s == nil || ready == nil {
		return nil
	}
	changes, given := map[string]identity.Change{}, s.numbers()
	for name, now := range ready.numbers() {
		if *now != *given[name] {
			changes[name] = identity.Change{Given: *given[name], Ready: *now}
		}
	}
	return changes
}

func readText(pid int, name string) string {
	text, _ := procfs.ReadList(pid, name, nil)
	return strings.Trim(string(text), " \n\x00")
}

// statusFields are the lines of a process's status by their names.
type statusFields map[string]string

func readFields(pid int) statusFields {
	fields := statusFields{}
	for line := range strings.Lines(readText(pid, "status")) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	return fields
}

func (f statusFields) bits(name string) uint64 {
	bits, _ := strconv.ParseUint(f[name], 16, 64)
	return bits
}

// beyondReach lists what softstop lacks the right to give a new process.
func (s *surroundings) beyondReach() (lost []string) {
	if s == nil {
		return nil
	}
	const raisesPriority, raisesLimits = 1 << 23, 1 << 24 // CAP_SYS_NICE and CAP_SYS_RESOURCE
	own, rights := readSurroundings(os.Getpid()), readFields(os.Getpid()).bits("CapEff")
	if s.Nice < own.Nice && rights&raisesPriority == 0 {
		lost = append(lost, fmt.Sprint("nice ", s.Nice))
	}
	for i, l := range s.Limits {
		if uint64(l.Soft) > uint64(own.Limits[i].Hard) && rights&raisesLimits == 0 {
			lost = append(lost, "limit on "+l.Name)
		}
	}
	return lost
}

// launchUsers reads the real and the effective user of the last exec from a process's auxiliary vector.
func launchUsers(vector []byte) (real, effective int) {
	const realKey, effectiveKey = 11, 12
	// A 32-bit program has 32-bit entries, and then the first value is where a 64-bit key would have zeros.
	size, word := 8, binary.NativeEndian.Uint64
	if len(vector) >= 8 && word(vector) > math.MaxUint8 {
		size, word = 4, func(b []byte) uint64 { return uint64(binary.NativeEndian.Uint32(b)) }
	}
	real, effective = -1, -2
	for ; len(vector) >= 2*size && word(vector) != 0; vector = vector[2*size:] {
		switch word(vector) {
		case realKey:
			real = int(word(vector[size:]))
		case effectiveKey:
			effective = int(word(vector[size:]))
		}
	}
	return real, effective
}
