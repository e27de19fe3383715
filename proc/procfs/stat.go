package procfs

import (
	"bytes"
	"errors"
	"strconv"
	"syscall"
)

// ErrFormat means that a file does not have the layout that proc(5) gives.
var ErrFormat = errors.New("unexpected layout of a /proc file")

// Signals is a set of signals, as the kernel's bit mask.
type Signals uint64

// Has reports whether sig is in the set.
func (s Signals) Has(sig syscall.Signal) bool { return sig > 0 && s&(1<<(sig-1)) != 0 }

// Stat is /proc/PID/stat. Start is in ticks of 10 ms from boot.
type Stat struct {
	Comm      string
	State     byte
	PPID, TTY int
	Kernel    bool
	Threads   int
	Start     int64
	// Exit is a zombie's wait status. Another user reads a false 0.
	Exit syscall.WaitStatus
}

// ReadStat reads the stat file of a process.
func ReadStat(pid int) (Stat, error) {
	var buf [1024]byte
	text, err := Read(pid, "stat", buf[:0])
	if err != nil {
		return Stat{}, err
	}
	return ParseStat(text)
}

// ParseStat reads the text of a stat file.
func ParseStat(text []byte) (Stat, error) {
	// The name is the process's own choice and may hold brackets and spaces.
	from, to := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if from < 0 || to < from || len(text) < to+4 {
		return Stat{}, ErrFormat
	}
	var field [53]int64 // numbered as in proc(5)
	rest, n := text[to+4:], 4
	for ; n < len(field) && len(rest) > 0; n++ {
		field[n] = Decimal(rest)
		_, rest, _ = bytes.Cut(rest, []byte{' '})
	}
	if n <= 24 {
		return Stat{}, ErrFormat
	}
	const kernelThread = 0x00200000
	return Stat{
		Comm: string(text[from+1 : to]), State: text[to+2],
		PPID: int(field[4]), TTY: int(field[7]), Kernel: field[9]&kernelThread != 0,
		Threads: int(field[20]), Start: field[22],
		Exit: syscall.WaitStatus(field[52]),
	}, nil
}

// Status is /proc/PID/status.
type Status struct {
	State byte
	// TGID differs from the number that was asked for when that is a thread's.
	TGID int
	// InnerPID is the PID as the process sees it.
	InnerPID        int
	UID, EUID, EGID int
	Groups          []int
	Ignored, Caught Signals
	// Blocked is of the first thread.
	Blocked Signals
	// Pending are the signals that have been sent to the process and not yet taken.
	Pending Signals
	// Switches counts the times that the first thread has left the CPU.
	Switches int64
}

// ReadStatus reads the status file of a process.
func ReadStatus(pid int) (Status, error) {
	var buf [4096]byte
	text, err := Read(pid, "status", buf[:0])
	if err != nil {
		return Status{}, err
	}
	return ParseStatus(text)
}

// ParseStatus reads the text of a status file.
func ParseStatus(text []byte) (Status, error) {
	s := Status{UID: -1}
	for line := range bytes.Lines(text) {
		key, value, _ := bytes.Cut(line, []byte(":\t"))
		if len(value) == 0 {
			continue
		}
		_, second, _ := bytes.Cut(value, []byte{'\t'})
		switch string(key) {
		case "State":
			s.State = value[0]
		case "Tgid":
			s.TGID = int(Decimal(value))
			s.InnerPID = s.TGID
		case "NSpid":
			s.InnerPID = int(Decimal(value[bytes.LastIndexByte(value, '\t')+1:]))
		case "Uid":
			s.UID, s.EUID = int(Decimal(value)), int(Decimal(second))
		case "Gid":
			s.EGID = int(Decimal(second))
		case "Groups":
			for group := range bytes.FieldsSeq(value) {
				s.Groups = append(s.Groups, int(Decimal(group)))
			}
		case "ShdPnd":
			s.Pending = mask(value)
		case "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches":
			s.Switches += Decimal(value)
		case "SigBlk":
			s.Blocked = mask(value)
		case "SigIgn":
			s.Ignored = mask(value)
		case "SigCgt":
			s.Caught = mask(value)
		}
	}
	if s.UID < 0 || s.State == 0 {
		return Status{}, ErrFormat
	}
	return s, nil
}

func mask(hex []byte) Signals {
	bits, _ := strconv.ParseUint(string(bytes.TrimSpace(hex)), 16, 64)
	return Signals(bits)
}
