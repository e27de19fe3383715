// Package jvm names HotSpot JVMs, attaches to them with no JDK tools, and reads their thread dumps.
package jvm

import (
	"context"
	"errors"

	"softstop.example/softstop/proc/inside"
)

type VM struct{ View inside.View }

func Main(pid int, args []string) string { return "" }
func Is(pid int) bool                    { return false }
func Explain(dump string) string         { return "" }

func Open(pid int, quit func() error) (*VM, error)                      { return nil, errors.ErrUnsupported }
func (vm *VM) ThreadDump(ctx context.Context) (string, error)           { return "", errors.ErrUnsupported }
func (vm *VM) LoadAgent(ctx context.Context, jar, options string) error { return errors.ErrUnsupported }
func (vm *VM) HandlesUSR2(ctx context.Context) (bool, error)            { return false, errors.ErrUnsupported }
func (vm *VM) Tidy()                                                    {}
