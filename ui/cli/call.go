package cli

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/charmbracelet/x/term"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/local"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/remote"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/ui/terminal"
)

// call is one command line.
type call struct {
	request                  orchestrate.Request
	dryRun, yes, json, plain bool
	details                  bool
	config                   string
	remote                   remote.Options

	file  *config.File
	fleet *remote.Fleet
	exit  int
}

func (c *call) loadFile() (err error) {
	c.file, err = config.Load(cmp.Or(c.config, "softstop.yaml"), c.config != "")
	if c.file != nil || err != nil {
		return err
	}
	// To pass it over would stop its services by the default rules.
	if _, err := os.Stat("softstop.yml"); err == nil {
		return fault.New("there is a softstop.yml here, but the file is called softstop.yaml").Try("rename it, or pass --config softstop.yml")
	}
	return nil
}

// host checks the flags and returns the machine or machines that the selectors are about.
func (c *call) host(words []string) (orchestrate.Host, error) {
	c.request.Selection.Words = words
	if c.json && c.plain {
		return nil, fault.New("--json and --plain ask for different outputs").Try("drop one of them")
	}
	if _, err := policy.ReadFlags(c.request.Settings); err != nil {
		return nil, err
	}
	if err := c.loadFile(); err != nil {
		return nil, err
	}
	// A file that was cut to nothing must not pass for a stack that has stopped.
	if c.request.Selection.Stack && c.file != nil && len(c.file.Services) == 0 {
		return nil, fault.New("%s has no services", c.file.Path).Try("add them under services:, or give another selector")
	}
	if c.usesOtherHosts() {
		return c.connect()
	}
	// "--remote web-1" reads like a host, and must not stop what runs here.
	if c.remote.SSH != "" || c.remote.Remote != "" {
		return nil, fault.New("--ssh and --remote say how to reach a host, and none is given").Try("name it with --host")
	}
	return local.New(c.file), nil
}

func (c *call) usesOtherHosts() bool {
	if len(c.remote.Hosts) > 0 {
		return true
	}
	return c.file != nil && slices.ContainsFunc(c.file.Services, func(s *config.Service) bool { return len(s.Hosts) > 0 })
}

func (c *call) connect() (orchestrate.Host, error) {
	c.remote.File, c.remote.Local = c.file, local.New(c.file)
	fleet, err := remote.New(c.remote)
	if err != nil {
		return nil, err
	}
	c.fleet = fleet
	return fleet, fleet.Connect(context.Background(), c.request.Selection)
}

// selectingHost is host for a command that needs a selector.
func (c *call) selectingHost(command string, words []string) (orchestrate.Host, error) {
	c.request.Selection.Words = words
	if c.request.Selection.Empty() {
		return nil, fault.New("%s needs a selector", command).Try("give a name, a PID, a :port, --match, --pidfile or --stack")
	}
	return c.host(words)
}

func isTerminal(file *os.File) bool { return term.IsTerminal(file.Fd()) }

// drawsConsole reports whether the output is the console, and not lines.
func (c *call) drawsConsole() bool {
	wantsLines := c.json || c.plain || os.Getenv("TERM") == "dumb"
	return !wantsLines && isTerminal(os.Stdin) && isTerminal(os.Stdout) && !terminal.InBackground(os.Stdin)
}
