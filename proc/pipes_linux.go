package proc

import (
	"strconv"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/procfs"
)

// readPipes looks at the descriptors below a limit.
func readPipes(pid, limit int) (pipes Pipes) {
	dir, err := procfs.Open(pid, "fd")
	if err != nil {
		return pipes
	}
	defer unix.Close(dir)
	for fd := range limit {
		name := strconv.Itoa(fd)
		// The descriptor may be a file on a server that does not answer.
		var file unix.Statx_t
		err := unix.Statx(dir, name, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &file)
		if err != nil || file.Mode&unix.S_IFMT != unix.S_IFIFO {
			continue
		}
		// The mode of the link says how the pipe was opened.
		var link unix.Stat_t
		if unix.Fstatat(dir, name, &link, unix.AT_SYMLINK_NOFOLLOW) != nil {
			continue
		}
		id := PipeID{unix.Mkdev(file.Dev_major, file.Dev_minor), file.Ino}
		if link.Mode&unix.S_IRUSR != 0 {
			pipes.reads = append(pipes.reads, id)
		}
		if link.Mode&unix.S_IWUSR != 0 {
			pipes.writes = append(pipes.writes, id)
		}
	}
	return pipes
}
