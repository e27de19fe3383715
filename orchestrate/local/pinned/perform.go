package pinned

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/policy"
)

// Perform implements engine.System.
func (s *System) Perform(ctx context.Context, todo policy.Action, detail func(string)) error {
	switch todo := todo.(type) {
	case policy.Command:
		return s.command(todo).Run(ctx, detail)
	case policy.Call:
		return action.Call(ctx, todo.Request, detail)
	case policy.Write:
		return s.write(todo.Pipe)
	case policy.PowerButton:
		return action.PressPowerButton(ctx, s.Main, todo.Monitor)
	case policy.SupervisorStop:
		return s.stopBySupervisor(ctx)
	}
	return fmt.Errorf("%T is the engine's own action", todo)
}

func (s *System) command(c policy.Command) action.Command {
	command := action.ForTarget(c.Script, s.Dir, s.Name, s.Main.PID)
	if c.AsTarget {
		command.Dir, command.User = "/", new(s.Main.View().User)
	}
	return command
}

func (s *System) write(fifo config.FIFO) error {
	pipe, err := s.Main.View().Open(fifo.Path, os.O_WRONLY, fs.ModeNamedPipe)
	if err != nil {
		return err
	}
	defer pipe.Close()
	_ = pipe.SetWriteDeadline(time.Now().Add(time.Second))
	_, err = pipe.WriteString(fifo.Text)
	return err
}

func (s *System) stopBySupervisor(ctx context.Context) error {
	// What the tool prints is of use only if it fails.
	var last string
	err := s.Control.RunStop(ctx, func(line string) { last = line })
	if err != nil && last != "" {
		err = fmt.Errorf("%w: %s", err, last)
	}
	s.stopped.Store(err == nil)
	return err
}
