package supervisortest

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

//go:embed boot.sh
var bootScript string

// baseUnits are all that the tests' systemd knows, so it starts nothing of the machine's.
var baseUnits = map[string]string{
	"tests.target":   "[Unit]\nWants=systemd-journald.service dbus.service\nAfter=systemd-journald.service dbus.service",
	"sysinit.target": "[Unit]\nDefaultDependencies=no",
	"basic.target":   "[Unit]\nDefaultDependencies=no",
	"systemd-journald.socket": "[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream=/run/systemd/journal/stdout\n" +
		"ListenDatagram=/run/systemd/journal/socket\nPassCredentials=yes",
	"systemd-journald.service": "[Unit]\nDefaultDependencies=no\nRequires=systemd-journald.socket\nAfter=systemd-journald.socket\n" +
		"[Service]\nType=notify\nStandardOutput=null\nExecStart=/lib/systemd/systemd-journald",
	"dbus.socket": "[Socket]\nListenStream=/run/dbus/system_bus_socket",
	"dbus.service": "[Unit]\nRequires=dbus.socket\n[Service]\nType=notify\n" +
		"ExecStart=/usr/bin/dbus-daemon --system --address=systemd: --nofork --nopidfile --systemd-activation",
	"systemd-logind.service":    "[Service]\nBusName=org.freedesktop.login1\nExecStart=/lib/systemd/systemd-logind",
	"user-runtime-dir@.service": "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/lib/systemd/systemd-user-runtime-dir start %i",
	"user@.service": "[Unit]\nRequires=user-runtime-dir@%i.service\nAfter=user-runtime-dir@%i.service\n" +
		"[Service]\nType=notify\nUser=%i\nSlice=user-%i.slice\nDelegate=yes\nKillMode=mixed\n" +
		"Environment=XDG_RUNTIME_DIR=/run/user/%i SYSTEMD_GENERATOR_PATH=/run/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/run/none\n" +
		"Environment=SYSTEMD_UNIT_PATH=/run/user/%i/systemd/transient:/run/systemd/user\n" +
		"ExecStartPre=+/bin/cp /run/systemd/system/basic.target /run/systemd/user\n" +
		"ExecStart=/lib/systemd/systemd --user --unit=basic.target",
}

// boot runs the tests again beside a systemd, in namespaces and a control group of their own, and returns their exit code.
func boot() (code int, err error) {
	if _, err := os.Stat("/lib/systemd/systemd"); err != nil {
		return 0, err
	}
	cgroup, err := makeCgroup()
	if err != nil {
		return 0, err
	}
	defer removeCgroup(cgroup.Name())
	defer cgroup.Close()
	units, err := writeBaseUnits()
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(units)
	// systemd reaps the tests, so a pipe tells that they have begun, and then their exit code.
	from, to, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer from.Close()

	self, _ := os.Executable()
	cmd := exec.Command("/bin/sh", append([]string{"-c", bootScript, "boot", self}, os.Args[1:]...)...)
	cmd.Env = append(os.Environ(), bootedVariable+"="+units)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdout, os.Stderr, []*os.File{to}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		UseCgroupFD: true, CgroupFD: int(cgroup.Fd()), Setsid: true,
	}
	err = cmd.Start()
	to.Close()
	if err != nil {
		return 0, err
	}
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	if _, err := fmt.Fscan(from, new(string)); err != nil {
		return 0, errors.New("its mounts cannot be made")
	}
	if _, err := fmt.Fscan(from, &code); err != nil {
		return 1, nil // the tests have crashed
	}
	return code, nil
}

func writeBaseUnits() (dir string, err error) {
	dir, err = os.MkdirTemp("/tmp", "units")
	if err != nil {
		return "", err
	}
	for name, text := range baseUnits {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text+"\n"), 0o644))
	}
	return dir, err
}

func makeCgroup() (*os.File, error) {
	for _, root := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		var mount unix.Statfs_t
		if unix.Statfs(root, &mount) != nil || mount.Type != unix.CGROUP2_SUPER_MAGIC {
			continue
		}
		dir, err := os.MkdirTemp(root, "softstop-test-")
		if err != nil {
			return nil, err
		}
		// User managers must be able to enter it.
		if err := os.Chmod(dir, 0o755); err != nil {
			return nil, err
		}
		return os.Open(dir)
	}
	return nil, errors.New("no cgroup2 tree is mounted")
}

func removeCgroup(top string) {
	var dirs []string
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	for _, dir := range slices.Backward(dirs) {
		_ = os.Remove(dir)
	}
}
