package proctest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Isolate runs the program again with a process table, a loopback and a /tmp of its own, and exits with its status.
// Everything that it starts there ends with it. Isolate returns nil inside, and an error where the system has no
// namespaces to give.
func Isolate() error {
	switch os.Getenv(stageVariable) {
	case stageInside:
		return nil
	case stageInit:
		os.Exit(runInit())
	case stageRefused, stageShared:
		return errors.New("namespaces are turned off")
	}
	cmd := again(stageInit)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWNS,
		Pdeathsig:  unix.SIGKILL,
	}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	err := cmd.Run()
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == noNamespaces {
		return fmt.Errorf("cannot make namespaces: %w", err)
	}
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}

const noNamespaces = 121

func again(stage string) *exec.Cmd {
	self, _ := os.Executable()
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), stageVariable+"="+stage)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

// runInit is PID 1: it furnishes the namespaces, starts the program and reaps orphans.
func runInit() int {
	cmd := again(stageInside)
	if err := furnish(cmd.Path); err != nil {
		fmt.Fprintln(os.Stderr, "isolate:", err)
		return noNamespaces
	}
	return runAndReap(cmd)
}

// runAndReap runs the tests, reaps the orphans that they leave, and returns their exit code.
func runAndReap(cmd *exec.Cmd) int {
	// nohup and & leave these ignored for all descendants. Once caught here, they have their defaults in those.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT)
	if err := cmd.Start(); err != nil {
		fmt.Fprintln(os.Stderr, "isolate:", err)
		return 1
	}
	for {
		var status unix.WaitStatus
		if pid, _ := unix.Wait4(-1, &status, 0, nil); pid == cmd.Process.Pid {
			return status.ExitStatus()
		}
	}
}

func furnish(self string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	return errors.Join(
		unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""),
		privateTmp(self),
		loopbackUp(),
	)
}

// privateTmp hides the sockets of the host's apps, whose names hold PIDs. The folders of /tmp that the program,
// its arguments or its environment name stay in view.
func privateTmp(self string) error {
	old, err := os.Open("/tmp")
	if err != nil {
		return err
	}
	defer old.Close()
	dir, _ := os.Getwd()
	if err := unix.Mount("tmpfs", "/tmp", "tmpfs", 0, "mode=1777"); err != nil {
		return err
	}
	named := strings.Join(append(append(os.Environ(), os.Args...), self, dir), "\x00")
	for _, found := range regexp.MustCompile(`/tmp/([^/:\x00]+)`).FindAllStringSubmatch(named, -1) {
		source := fmt.Sprintf("/proc/self/fd/%d/%s", old.Fd(), found[1])
		if info, err := os.Stat(source); err != nil || !info.IsDir() || os.Mkdir(found[0], 0o700) != nil {
			continue
		}
		if err := unix.Mount(source, found[0], "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
			return err
		}
	}
	return nil
}

func loopbackUp() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
