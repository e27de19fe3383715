// Package procfs reads Linux's /proc with as few system calls as it can. On other systems every read fails.
package procfs

import (
	"bytes"
	"encoding/binary"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// root saves the kernel a step of each path walk, which a scan makes thousands of times.
var root = sync.OnceValues(func() (int, error) {
	return unix.Open("/proc", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
})

// Path names a file of a process.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// Open opens a file or folder of a process for reading, and returns its descriptor.
func Open(pid int, name string) (int, error) {
	dir, err := root()
	if err != nil {
		return -1, err
	}
	for tries := 1; ; tries++ {
		fd, err := unix.Openat(dir, strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		// Many targets that read at once can use up the spare descriptors, but only for a moment.
		if err != unix.EMFILE || tries == 1000 { //nolint:errorlint // a bare errno, on the scan's hot path
			return fd, err
		}
		time.Sleep(time.Millisecond)
	}
}

// Read returns a file that the kernel makes in one piece (stat, status, cmdline, environ), in buf if it fits.
// A short read ends such a file, which saves a system call.
func Read(pid int, name string, buf []byte) ([]byte, error) { return read(pid, name, buf, true) }

// ReadList returns a file that the kernel makes record by record (children, maps, net/tcp).
func ReadList(pid int, name string, buf []byte) ([]byte, error) { return read(pid, name, buf, false) }

func read(pid int, name string, buf []byte, onePiece bool) ([]byte, error) {
	fd, err := Open(pid, name)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	buf = buf[:0]
	for {
		if len(buf) == cap(buf) {
			buf = append(make([]byte, 0, max(4096, 4*cap(buf))), buf...)
		}
		n, err := unix.Read(fd, buf[len(buf):cap(buf)])
		if err != nil {
			return nil, err
		}
		buf = buf[:len(buf)+n]
		wasShort := len(buf) < cap(buf)
		if n == 0 || (onePiece && wasShort) {
			return buf, nil
		}
	}
}

// Link returns where a link of a process (exe, cwd, fd/3) points.
func Link(pid int, name string) (string, error) {
	dir, err := root()
	if err != nil {
		return "", err
	}
	buf := buffers.Get().(*[8192]byte)
	defer buffers.Put(buf)
	n, err := unix.Readlinkat(dir, strconv.Itoa(pid)+"/"+name, buf[:])
	if err != nil {
		return "", err
	}
	return string(buf[:n]), nil
}

// Numbers lists the entries of an open folder whose names are numbers: processes, threads or descriptors.
func Numbers(dir int) (numbers []int, err error) {
	err = EachNumber(dir, func(n int) bool {
		numbers = append(numbers, n)
		return true
	})
	return numbers, err
}

// buffers keeps a large buffer off the stacks of a thousand goroutines.
var buffers = sync.Pool{New: func() any { return new([8192]byte) }}

func statFolder(name string) (stat unix.Stat_t, ok bool) {
	dir, err := root()
	ok = err == nil && unix.Fstatat(dir, name, &stat, 0) == nil
	return stat, ok
}

// Threads returns how many threads a process has, by one call, or a number below 1.
func Threads(pid int) int {
	stat, _ := statFolder(strconv.Itoa(pid) + "/task")
	return int(stat.Nlink) - 2
}

// ThreadIDs lists the threads of a process, or none if they cannot be read.
func ThreadIDs(pid int) []int {
	if Threads(pid) == 1 {
		return []int{pid}
	}
	dir, err := Open(pid, "task")
	if err != nil {
		return nil
	}
	defer unix.Close(dir)
	tids, _ := Numbers(dir)
	return tids
}

// OpenFiles returns how many descriptors a process has, by one call. It is 0 before Linux 6.2.
func OpenFiles(pid int) int {
	stat, _ := statFolder(strconv.Itoa(pid) + "/fd")
	return int(stat.Size)
}

// Owner returns the effective user of a process, who owns its folder even where root owns the files in it.
func Owner(pid int) (uid int, ok bool) {
	stat, ok := statFolder(strconv.Itoa(pid))
	return int(stat.Uid), ok
}

// EachNumber visits what Numbers lists, until visit returns false.
func EachNumber(dir int, visit func(int) bool) error {
	const lengthAt, nameAt = unsafe.Offsetof(unix.Dirent{}.Reclen), unsafe.Offsetof(unix.Dirent{}.Name)
	buf := buffers.Get().(*[8192]byte)
	defer buffers.Put(buf)
	for {
		n, err := unix.ReadDirent(dir, buf[:])
		if n <= 0 {
			return err
		}
		for rest := buf[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
			if name := rest[nameAt:]; name[0] >= '0' && name[0] <= '9' && !visit(int(Decimal(name))) {
				return nil
			}
		}
	}
}

// Decimal reads the number that text starts with.
func Decimal(text []byte) (n int64) {
	if len(text) > 1 && text[0] == '-' && text[1] != '-' {
		return -Decimal(text[1:])
	}
	for _, c := range text {
		if c < '0' || c > '9' {
			break
		}
		n = n*10 + int64(c-'0')
	}
	return n
}

// TaskCounts returns a text that changes whenever a process or thread starts or ends, or "" if there is none to be had.
func TaskCounts() string {
	text, _ := os.ReadFile("/proc/loadavg")
	// The fields after the slash are the number of tasks and the last PID. A sandbox may give zeros.
	_, counts, _ := strings.Cut(string(text), "/")
	if strings.HasPrefix(counts, "0") {
		return ""
	}
	return counts
}

// LastPID returns the PID that was last given out in softstop's namespace, or 0 if that cannot be read.
func LastPID() int {
	var buf [128]byte
	// The process's folder is only the way to a file beside it.
	text, _ := Read(os.Getpid(), "../loadavg", buf[:0])
	return int(Decimal(text[bytes.LastIndexByte(text, ' ')+1:]))
}
