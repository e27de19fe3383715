package supervisor

import (
	"fmt"
	"time"
)

// Unit is a systemd unit as it stops.
type Unit struct {
	answer unitAnswer
	// Extendable means that Extend works.
	Extendable bool
}

// UnitState is a unit at one moment.
type UnitState struct {
	// Status is the line that the service has last given systemd.
	Status string
	// Stopping means that systemd's stop timeout runs, and has not run out.
	Stopping bool
}

// State asks systemd.
func (u *Unit) State() (UnitState, error) {
	now, err := u.answer.show("MainPID,SubState,StatusText")
	if err != nil || now.mainPID() != u.answer.is.mainPID() {
		return UnitState{}, err
	}
	return UnitState{Status: now["StatusText"], Stopping: now["SubState"] == "stop" || now["SubState"] == "stop-sigterm"}, nil
}

// Extend asks systemd, in the service's name, to let it run for at least this long from now. It never shortens a
// timeout, and leaves nothing to undo.
func (u *Unit) Extend(by time.Duration) error {
	message := fmt.Sprint("EXTEND_TIMEOUT_USEC=", by.Microseconds())
	return notify(u.answer.runtimeDir()+"/systemd/notify", operator(u.answer.manager), u.answer.is.mainPID(), message)
}
