package jvm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

var errDisabled = errors.New("the JVM was started with -XX:+DisableAttachMechanism")

// hasStarted reports whether HotSpot has finished setting itself up. The last thread that it starts in doing so is
// the notification thread, or before Java 14 the periodic one. Older builds of Java 8 do not name their threads.
func hasStarted(view inside.View) bool {
	names := threadNames(view.PID)
	if at := slices.Index(names, "Service Thread"); at >= 0 &&
		(slices.Contains(names[at:], "Notification Th") || slices.Contains(names[at:], "VM Periodic Tas")) {
		return true
	}
	loaded, _ := readImage(view.PID)
	done := readCounters(view, loaded)["sun.rt.createVmEndTime"]
	return done != "" && done != "0"
}

// wake has the JVM open its attach socket, which it does on QUIT if it finds a trigger file.
func (vm *VM) wake(ctx context.Context) (conn *net.UnixConn, err error) {
	loaded, err := readImage(vm.View.PID)
	if err != nil {
		return nil, errExited
	}
	if err := vm.takesQuit(loaded); err != nil {
		return nil, err
	}
	tmp, err := vm.openTmp()
	if err != nil {
		return nil, err
	}
	defer tmp.Close()
	name := ".attach_pid" + strconv.Itoa(vm.View.InnerPID)
	var trigger *os.File
	err = vm.poll(ctx, errNoAnswer, func() (bool, error) {
		trigger, err = claim(vm.View, "/tmp/"+name)
		return trigger != nil, err
	})
	if err != nil {
		return nil, err
	}
	defer trigger.Close()
	defer vm.remove(tmp, name)
	if conn, err := vm.dial(); conn != nil || err != nil {
		return conn, err
	}
	if loaded.java8() && slices.Contains(threadNames(vm.View.PID), "Attach Listener") {
		return nil, fmt.Errorf("the attach socket /tmp/%s was removed, and not every Java 8 can make another", vm.socketName())
	}
	if ctx.Err() != nil {
		return nil, late(ctx, errNoAnswer)
	}
	if kept, err := vm.openTmp(); err == nil {
		vm.tmp.Swap(kept).Close()
	}
	if err := vm.quit(); err != nil {
		return nil, fmt.Errorf("cannot send QUIT: %w", err)
	}
	// A JVM that finds the trigger gone prints its threads into the app's output, so that outlasts ctx a little.
	linger, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
	err = vm.poll(linger, errNoAnswer, func() (bool, error) {
		conn, err = vm.dial()
		return conn != nil, err
	})
	if errors.Is(err, errNoAnswer) {
		err = late(ctx, errNoAnswer)
	}
	return conn, err
}

// takesQuit returns why QUIT might kill the process, or would only print threads into its output.
func (vm *VM) takesQuit(loaded image) error {
	pid := vm.View.PID
	if !loaded.hotSpot() {
		return errNotHotSpot
	}
	if capabilities := readCounters(vm.View, loaded)["sun.rt.jvmCapabilities"]; capabilities == "" {
		if err := optionsAllowAttach(vm.View); err != nil {
			return err
		}
	} else if capabilities[0] != '1' {
		return errDisabled
	}
	status, err := procfs.ReadStatus(pid)
	switch {
	case err != nil:
		return errExited
	case !status.Caught.Has(syscall.SIGQUIT):
		return errors.New("the JVM has no attach socket and does not catch QUIT (-Xrs)")
	case !loaded.launcher && !strings.HasPrefix(program(pid), "jsvc"):
		// Nothing shows whose handler that is, and to uwsgi or postgres QUIT means to exit at once.
		return errors.New("the JVM is embedded in a program that QUIT may stop; start it with -XX:+StartAttachListener")
	}
	return nil
}
