// Package java holds the Java library and agent, and loads the agent into a running JVM.
package java

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/jvm"
)

//go:generate go run generate.go

// Jar is the library, and the agent for -javaagent.
//
//go:embed softstop.jar
var Jar []byte

// launcher is what attach puts on the JVM's class path. It has one class, which reads the rest from Jar.
//
//go:embed launcher.jar
var launcher []byte

// The endings of the files that a load makes. The launcher knows all but its own.
const (
	launcherFile = "-launcher.jar"
	jarFile      = ".jar"
	toJVM        = ".in"
	fromJVM      = ".out"
)

// Load puts the agent in the JVM, which is harmless if it is there already, and returns a stream that speaks the
// report protocol. The stream ends when the JVM exits. No file is left by the time Load returns.
func Load(ctx context.Context, vm *jvm.VM) (io.ReadWriteCloser, error) {
	var tmp *os.Root
	err := vm.View.Do(func(root string) (err error) {
		// With the dot, anything but a folder fails to open rather than blocks.
		tmp, err = os.OpenRoot(root + "/tmp/.")
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the JVM's /tmp: %w", err)
	}
	defer tmp.Close()
	name := ".softstop-" + rand.Text()
	defer remove(vm.View.User, tmp, name)

	path := "/tmp/" + name
	if err := vm.View.Do(func(root string) error { return write(root + path) }); err != nil {
		return nil, fmt.Errorf("cannot write the agent to the JVM's /tmp: %w", err)
	}
	s, err := openStream(vm.View, path)
	if err != nil {
		return nil, fmt.Errorf("cannot open the agent's FIFOs: %w", err)
	}
	if err := vm.LoadAgent(ctx, path+launcherFile, path); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func write(path string) error {
	return cmp.Or(
		create(path+launcherFile, launcher),
		create(path+jarFile, Jar),
		os.NewSyscallError("mkfifo", unix.Mkfifo(path+toJVM, 0o600)),
		os.NewSyscallError("mkfifo", unix.Mkfifo(path+fromJVM, 0o600)),
	)
}

func create(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Close())
}

// remove goes through the open folder, because the way to a private /tmp vanishes with its JVM.
func remove(user inside.User, tmp *os.Root, name string) {
	_ = inside.View{User: user}.Do(func(string) error {
		for _, ending := range []string{launcherFile, jarFile, toJVM, fromJVM} {
			_ = tmp.Remove(name + ending)
		}
		return nil
	})
}

// stream is a pair of FIFOs. Unlike a socket they work on Java 8 and 11, and they need no name once they are open.
type stream struct{ from, to *os.File }

func openStream(view inside.View, path string) (stream, error) {
	from, err := view.Open(path+fromJVM, os.O_RDONLY, fs.ModeNamedPipe)
	if err != nil {
		return stream{}, err
	}
	// A FIFO with no reader yet cannot be opened for writing alone.
	to, err := view.Open(path+toJVM, os.O_RDWR, fs.ModeNamedPipe)
	if err != nil {
		from.Close()
	}
	return stream{from, to}, err
}

func (s stream) Read(p []byte) (int, error)  { return s.from.Read(p) }
func (s stream) Write(p []byte) (int, error) { return s.to.Write(p) }
func (s stream) Close() error                { return cmp.Or(s.to.Close(), s.from.Close()) }
