package gate

import (
	"errors"

	"softstop.example/softstop/proc"
)

var errLinuxOnly = errors.New("that takes Linux")

// Means says how the clients of a process could be held.
func Means(int) (outlasts bool, err error) { return false, errLinuxOnly }

func addRules(int, []proc.Socket) (func(), error) { return nil, errLinuxOnly }

func socketsOf([]*proc.Process) func(proc.SocketID) remote {
	return func(id proc.SocketID) remote { return remote{id: id} }
}

func holdListener(remote, proc.Socket, bool) (func(), error) { return nil, errLinuxOnly }

func holdData(remote) (func(), error) { return nil, errLinuxOnly }

// Admit has no gate to let anything through.
func Admit([]*proc.Process, []proc.SocketID) {}
