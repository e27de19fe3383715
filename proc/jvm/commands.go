package jvm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"softstop.example/softstop/proc/procfs"
)

// ThreadDump returns the stacks of the JVM's threads and its deadlocks, as jstack prints them, cut at 16 MiB.
func (vm *VM) ThreadDump(ctx context.Context) (string, error) {
	// With -l the JVM would pause to walk its whole heap. It finds deadlocks on any kind of lock without that.
	return vm.call(ctx, "threaddump")
}

// LoadAgent loads a Java agent, and returns when its agentmain has. jarPath is as the JVM sees it.
func (vm *VM) LoadAgent(ctx context.Context, jarPath, options string) error {
	argument := jarPath
	if options != "" {
		argument += "=" + options
	}
	switch {
	case strings.Contains(jarPath, "="):
		return fmt.Errorf("a JVM cannot load an agent from a path with = in it, as %q has", jarPath)
	case len(argument) > maxArgument, strings.Contains(argument, "\x00"):
		return fmt.Errorf("the agent's path and options must be text of at most %d bytes", maxArgument)
	}
	text, err := vm.call(ctx, "load", "instrument", "false", argument)
	if said, ok := errors.AsType[refusal](err); ok {
		text = string(said)
	} else if err != nil {
		return err
	}
	return loadError(text)
}

// loadError reads the answer to a load. Its status is no guide: since Java 21 that is 0 for a refusal too.
func loadError(text string) error {
	switch code := strings.TrimPrefix(strings.TrimSpace(text), "return code: "); {
	case code == "0":
		return nil
	case code == "100", code == "101":
		return errors.New("the JVM cannot read the agent's jar")
	case code == "102":
		return errors.New("the agent failed to start; see the JVM's error output")
	case strings.Contains(text, "EnableDynamicAgentLoading"):
		return errors.New("the JVM was started with -XX:-EnableDynamicAgentLoading")
	case strings.Contains(text, "java.instrument"):
		return errors.New("the JVM's runtime has no java.instrument module")
	}
	return refusal(text)
}

// HandlesUSR2 reports whether USR2 would reach a handler of the app's. It cannot be told on Java 8.
func (vm *VM) HandlesUSR2(ctx context.Context) (bool, error) {
	info, err := vm.call(ctx, "jcmd", "VM.info")
	if _, refused := errors.AsType[refusal](err); err != nil && !refused {
		return false, err
	}
	status, err := procfs.ReadStatus(vm.View.PID)
	if err != nil {
		return false, errExited
	}
	return handlesUSR2(info, status.Caught.Has(syscall.SIGUSR2))
}

// handlesUSR2 compares USR2's handler with QUIT's. One function of HotSpot passes every signal on to Java code, and
// not every build can name it. Under -Xrs QUIT lacks it, and there no thread would run the app's handler either.
func handlesUSR2(info string, caught bool) (bool, error) {
	// What comes before the table includes text of the app's own, such as its command line.
	_, table, _ := cutLast(info, "\nSignal Handlers:\n")
	handlers := map[string]string{}
	for line := range strings.Lines(table) {
		signal, rest, _ := strings.Cut(strings.TrimSpace(line), ": ")
		handlers[signal], _, _ = strings.Cut(rest, ", ")
	}
	usr2, listed := handlers["SIGUSR2"]
	quit := handlers["SIGQUIT"]
	switch {
	case !caught:
		return false, nil
	case quit == "" || handlers["SIGTERM"] == "":
		return false, errors.New("this version of Java does not show its signal handlers")
	case !strings.Contains(quit, "libjvm"):
		return false, nil
	case !listed:
		// _JAVA_SR_SIGNUM has moved HotSpot to another signal, so whoever catches USR2 has asked for it.
		return true, nil
	case !strings.Contains(usr2, "libjvm"):
		return false, errors.New("native code handles USR2, to an unknown end")
	}
	return usr2 == quit, nil
}
