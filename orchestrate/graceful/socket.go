package graceful

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"softstop.example/softstop/orchestrate/report"
)

// socket is the app's end of the report socket.
type socket struct {
	listener net.Listener
	closing  event
	running  sync.WaitGroup
}

func listen(a *App) (*socket, error) {
	path, err := preparePath()
	if err != nil {
		return nil, err
	}
	// Linux gives the file the mode of the descriptor, so that it is never open to others. Elsewhere Chmod does it.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = syscall.Fchmod(int(fd), 0o600) })
	}}
	listener, err := config.Listen(context.Background(), "unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	s := &socket{listener: listener, closing: newEvent()}
	s.running.Go(func() { s.accept(a) })
	return s, nil
}

// preparePath returns where to listen, with a stale file removed.
func preparePath() (string, error) {
	path, chosen := report.SocketPath(os.Geteuid(), os.Getpid()), os.Getenv(report.SocketVariable)
	var err error
	if chosen == "" {
		err = makePrivate(filepath.Dir(path))
	} else {
		path, err = filepath.Abs(chosen)
	}
	if err != nil {
		return "", err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return path, nil
	}
	if info.Mode().Type() == fs.ModeSocket {
		conn, err := net.Dial("unix", path)
		if err == nil {
			conn.Close()
		}
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return "", fmt.Errorf("%s is in use", path)
		}
	} else if chosen != "" {
		return "", fmt.Errorf("%s exists and is not a socket", path)
	}
	return path, os.Remove(path)
}

// makePrivate makes a folder that only this user can enter. Anyone can have taken its name in /tmp first.
func makePrivate(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a folder of this user", dir)
	}
	return os.Chmod(dir, 0o700)
}

func (s *socket) accept(a *App) {
	for {
		conn, err := s.listener.Accept()
		if err == nil {
			s.running.Go(func() { serve(a, conn, s.closing) })
			continue
		}
		// An app that has run out of descriptors gets some back.
		select {
		case <-s.closing.Done():
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// close removes the socket, and returns when every console that reads has the final state.
func (s *socket) close() {
	if s == nil {
		return
	}
	s.closing.fire()
	s.listener.Close()
	s.running.Wait()
}
