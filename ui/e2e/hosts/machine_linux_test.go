package hosts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/graceful"
	"softstop.example/softstop/proc/proctest"
)

// home is the same path on every machine, and another folder on each.
const home = "/tmp/home"

// operator is who logs in. An sshd that is not root needs no account or folder of the real system.
const operator = 1000

// The test binary is also each machine's init, and the service that runs there.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "init":
		log.Fatal(boot(os.Args[1], os.Args[2]))
	case "shop":
		shop()
	default:
		proctest.Main(m)
	}
}

// boot is PID 1 of a machine. It runs sshd and reaps orphans.
func boot(dir, sshd string) error {
	sockets := fmt.Sprintf("/tmp/softstop-%d", operator)
	err := errors.Join(
		os.MkdirAll(home, 0o700),
		os.MkdirAll(sockets, 0o700),
		syscall.Mount("proc", "/proc", "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, ""),
		syscall.Mount("tmpfs", sockets, "tmpfs", 0, "mode=700"),
		syscall.Mount(dir, home, "", syscall.MS_BIND, ""),
		syscall.Mount(dir+"/passwd", "/etc/passwd", "", syscall.MS_BIND, ""),
	)
	if err != nil {
		return err
	}
	cmd := exec.Command(sshd, "-D", "-e", "-f", home+"/sshd_config")
	cmd.Stderr = os.Stderr
	ids := []syscall.SysProcIDMap{{ContainerID: operator, Size: 1}}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
	if err := cmd.Start(); err != nil {
		return err
	}
	for {
		if pid, _ := syscall.Wait4(-1, nil, 0, nil); pid == cmd.Process.Pid {
			return errors.New("sshd has exited")
		}
	}
}

// shop serves slow pages, and keeps a journal. Its drain lasts for as long as there is a file called hold.
func shop() {
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(home, name))
		return string(text)
	}
	journal, err := os.OpenFile(home+"/journal", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	name := read("name")
	app := graceful.New("shop", graceful.Logger(slog.New(slog.DiscardHandler)), graceful.HookTimeout(time.Minute), graceful.DrainTimeout(time.Minute))
	app.Pool("carts-"+name, 1)
	app.OnDrain("leave-"+name, func(ctx context.Context) error {
		fmt.Fprint(journal, "draining ")
		for read("hold") != "" && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		return nil
	})
	app.OnStop("save", func(context.Context) error {
		_, err := fmt.Fprint(journal, "saved ")
		return err
	})
	// A page that has begun cannot be tried again elsewhere, so the client sees each one that is cut.
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, name)
		_ = http.NewResponseController(w).Flush()
		time.Sleep(50 * time.Millisecond)
		_, _ = io.WriteString(w, " ok")
	})}
	app.Server("http", server)
	listener, err := net.Listen("tcp", read("address"))
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	fmt.Fprint(journal, "up ")
	_ = os.WriteFile(home+"/ready", nil, 0o600)
	<-app.Draining()
	os.Remove(home + "/ready")
	_ = app.Wait()
}
