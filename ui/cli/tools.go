package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/demo"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/orchestrate/java"
	"softstop.example/softstop/orchestrate/local"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/remote"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/ui"
)

func (c *call) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Start sample services, and open the console on them alone", Args: arguments(0, 0),
		Example: "  softstop demo\n  softstop demo --yes    stop them unattended",
		RunE:    func(*cobra.Command, []string) error { return c.demo() },
	}
}

func (c *call) demo() error {
	if _, err := policy.ReadFlags(c.request.Settings); err != nil {
		return err
	}
	services, err := demo.Start()
	if err != nil {
		return err
	}
	defer services.Close()
	for _, pid := range services.PIDs() {
		ref := orchestrate.Ref{PID: pid, Stamp: find.Stamp(proc.Read(proc.Default(), pid))}
		c.request.Selection.Refs = append(c.request.Selection.Refs, ref)
	}
	settings := &c.request.Settings
	settings.DrainTimeout = cmp.Or(settings.DrainTimeout, new(demo.DrainTimeout))
	settings.TermTimeout = cmp.Or(settings.TermTimeout, new(demo.TermTimeout))
	if c.yes || c.dryRun || !c.drawsConsole() {
		err = c.carryOutOn(local.New(nil), event.VerbStop)
	} else {
		c.exit, err = ui.Run(ui.Options{Host: local.New(nil), Request: c.request, Record: history.Record})
	}
	// One service is there to be killed, which is no failure of the demo. With --yes the code is that of any stop.
	if c.exit == event.ExitLostWork && !c.yes {
		c.exit = event.ExitDone
	}
	return err
}

func demoServiceCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo-service NAME", Hidden: true, Args: arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error { return demo.Serve(args[0]) },
	}
}

// serveCommand is the far end of --host.
func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve", Hidden: true, Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return remote.Serve(os.Stdin, os.Stdout, func(file *config.File) orchestrate.Host { return local.New(file) }, history.Record)
		},
	}
}

func jarCommand() *cobra.Command {
	return &cobra.Command{
		Use: "jar PATH", Short: "Write the Java library and agent to PATH", Args: arguments(1, 1),
		Example: "  softstop jar lib/softstop.jar",
		RunE:    func(_ *cobra.Command, args []string) error { return writeJar(args[0]) },
	}
}

func writeJar(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "softstop.jar")
	}
	if err := replace(path, java.Jar); err != nil {
		return fault.New("cannot write %s: %v", path, cmp.Or(errors.Unwrap(err), err)).
			Try("give a path in a folder that exists and that you may write to")
	}
	return nil
}

// replace never rewrites a regular file in place. A running JVM has its jars mapped, and would crash.
func replace(path string, content []byte) error {
	if err := inside.CheckWrite(path); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, content, 0o644)
	}
	return inside.Replace(path, content, 0o644, 0)
}
