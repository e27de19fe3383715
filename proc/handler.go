package proc

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"softstop.example/softstop/proc/procfs"
)

// LeavesDefault reports whether the process does nothing about a signal. One that takes it by signalfd or sigwait has it
// blocked, except while it is inside sigwait.
func (p *Process) LeavesDefault(sig Signal) bool {
	if p.Handles(sig) || p.Ignores(sig) || sig.In(p.Status().Blocked) {
		return false
	}
	return !p.waitsIn("sigtimedwait")
}

// waitsIn reports whether the first thread sleeps in a function of the kernel with this in its name.
func (p *Process) waitsIn(function string) bool {
	name, _ := procfs.Read(p.PID, "wchan", nil)
	return bytes.Contains(name, []byte(function))
}

// DiesOfTerm reports whether there is proof that TERM ends the process at once. The runtimes of Go and Node catch it
// whether or not the program has a handler, so each is asked in its own way.
func (p *Process) DiesOfTerm() bool {
	switch {
	case !p.Handles(TERM):
		return p.LeavesDefault(TERM)
	case p.IsGo():
		return !p.goNotifies()
	}
	signals, known := p.libuvSignals()
	return known && !slices.Contains(signals, TERM)
}

// IsGo reports whether the executable was built by Go.
func (p *Process) IsGo() bool {
	file, err := os.Open(procfs.Path(p.PID, "exe"))
	if err != nil {
		return false
	}
	defer file.Close()
	exe, err := elf.NewFile(file)
	return err == nil && exe.Section(".go.buildinfo") != nil
}

// IsNode reports whether the executable is Node's.
func (p *Process) IsNode() bool { return strings.HasPrefix(path.Base(p.Exe()), "node") }

// goNotifies reports whether a Go program has called signal.Notify. That leaves a thread that blocks every signal but
// the fatal ones and those that were asked for.
func (p *Process) goNotifies() bool {
	threads := procfs.ThreadIDs(p.PID)
	return threads == nil || slices.ContainsFunc(threads, func(thread int) bool {
		status, _ := procfs.ReadStatus(thread)
		return status.Blocked.Has(syscall.SIGVTALRM) && !TERM.In(status.Blocked)
	})
}

// The layout of libuv 1.x's handles and loops on 64-bit machines, which is part of its stable ABI.
const (
	uvHandleLoop  = 8
	uvHandleType  = 16
	uvHandleQueue = 32
	uvSignalWhich = 104
	uvSignalSize  = 112
	uvLoopQueue   = 16
	uvLoopMost    = 1024
	uvTypeSignal  = 16
)

// libuvSignals lists the signals that Node's main loop has handlers for, by reading its list of handles.
func (p *Process) libuvSignals() (signals []Signal, known bool) {
	if !p.IsNode() || strconv.IntSize != 64 {
		return nil, false
	}
	memory, err := os.Open(procfs.Path(p.PID, "mem"))
	if err != nil {
		return nil, false
	}
	defer memory.Close()
	for _, region := range p.staticData() {
		loop := findLoop(memory, region)
		if loop == 0 {
			continue
		}
		// The list changes as it is read, and a walk that meets a freed handle gets lost.
		for range 5 {
			signals, known = walkHandles(memory, loop)
			if known {
				return signals, true
			}
		}
	}
	return nil, false
}

type region struct{ from, to uint64 }

// staticData lists where the executable and libuv keep their variables: in a writable mapping of the file, and in the
// nameless one that follows it.
func (p *Process) staticData() (regions []region) {
	maps, _ := procfs.ReadList(p.PID, "maps", nil)
	for line := range bytes.Lines(maps) {
		var r region
		var rights, skip, file string
		_, _ = fmt.Sscanf(string(line), "%x-%x %s %s %s %s %s", &r.from, &r.to, &rights, &skip, &skip, &skip, &file)
		last := len(regions) - 1
		switch {
		case rights != "rw-p":
		case file != "" && strings.HasPrefix(p.Exe(), file), strings.Contains(file, "/libuv."), strings.Contains(file, "/libnode."):
			regions = append(regions, r)
		case file == "" && last >= 0 && regions[last].to == r.from:
			regions[last].to = r.to
		}
	}
	return regions
}

// findLoop finds the default loop by the signal handle that is part of it and points back to it.
func findLoop(memory io.ReaderAt, r region) uint64 {
	data := make([]byte, min(r.to-r.from, 4<<20))
	n, _ := memory.ReadAt(data, int64(r.from))
	for at := 0; at+uvSignalSize <= n; at += 8 {
		handle, loop := r.from+uint64(at), binary.NativeEndian.Uint64(data[at+uvHandleLoop:])
		if loop < handle && handle-loop < uvLoopMost && binary.NativeEndian.Uint32(data[at+uvHandleType:]) == uvTypeSignal {
			return loop
		}
	}
	return 0
}

func walkHandles(memory io.ReaderAt, loop uint64) (signals []Signal, whole bool) {
	const most = 1 << 20
	var handle [uvSignalSize]byte
	head := loop + uvLoopQueue
	link := head
	for range most {
		// The loop's own link is read as if it were a handle's.
		if _, err := memory.ReadAt(handle[:], int64(link-uvHandleQueue)); err != nil {
			return nil, false
		}
		if link != head && binary.NativeEndian.Uint64(handle[uvHandleLoop:]) != loop {
			return nil, false
		}
		if link != head && binary.NativeEndian.Uint32(handle[uvHandleType:]) == uvTypeSignal {
			signals = append(signals, Signal(binary.NativeEndian.Uint32(handle[uvSignalWhich:])))
		}
		link = binary.NativeEndian.Uint64(handle[uvHandleQueue:])
		if link == head {
			return signals, true
		}
	}
	return nil, false
}
