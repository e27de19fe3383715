// Package ui is the console: it draws what the hosts and the engine say, and sends the operator's commands.
package ui

import (
	"errors"

	"softstop.example/softstop/orchestrate"
)

// Options say what the console opens on.
type Options struct {
	Host      orchestrate.Host
	Request   orchestrate.Request
	Job       orchestrate.Job
	Confirmed bool
	DryRun    bool
	Record    orchestrate.Consumer
}

// Run shows the console until it is closed and every run has ended.
func Run(Options) (exit int, err error) { return 2, errors.New("the console is not built yet") }
