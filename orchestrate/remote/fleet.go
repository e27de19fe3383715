// Package remote runs the engine on other hosts, through the system's ssh.
package remote

import (
	"context"
	"io"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
)

// Options say where a fleet's hosts are and how to reach them.
type Options struct {
	Hosts       []string
	SSH, Remote string
	File        *config.File
	Local       orchestrate.Host
}

// Fleet is several hosts as one.
type Fleet struct{ orchestrate.Host }

// New checks the options. It connects to nothing.
func New(Options) (*Fleet, error) { return nil, errUnwritten }

// Connect opens the links that a selection needs.
func (f *Fleet) Connect(context.Context, orchestrate.Selection) error { return errUnwritten }

// Close ends the links.
func (f *Fleet) Close() {}

// Serve is the far end of a link.
func Serve(in io.Reader, out io.Writer, open func(*config.File) orchestrate.Host, record orchestrate.Consumer) error {
	return errUnwritten
}

var errUnwritten = io.ErrClosedPipe
