package supervisor

import (
	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/inside"
)

// maySpeakForOthers reports whether the kernel lets softstop put another process's PID on a message.
func maySpeakForOthers() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}

// notify sends a message to a manager's socket as coming from pid, as systemd-notify --pid does. The socket is reached
// with the rights of the manager's user, who controls its path.
func notify(socket string, user inside.User, pid int, message string) error {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	err = inside.View{User: user}.Do(func(string) error { return unix.Connect(fd, &unix.SockaddrUnix{Name: socket}) })
	if err != nil {
		return err
	}
	sender := unix.UnixCredentials(&unix.Ucred{Pid: int32(pid), Uid: uint32(user.UID), Gid: uint32(user.GID)})
	return unix.Sendmsg(fd, []byte(message), sender, nil, 0)
}
