package supervisor

import (
	"fmt"
	"time"
)

const maxStatus = 200

// Unit is a systemd unit as it stops.
type Unit struct {
	answer unitAnswer
	// Timeout is its TimeoutStopSec.
	Timeout time.Duration
	// Notified means that the service can send it messages, and Extendable that softstop can do so in its name.
	Notified, Extendable bool
}

// UnitState is a unit at one moment.
type UnitState struct {
	// Status is the line that the service has last given systemd.
	Status string
	// Stopping means that systemd's stop timeout runs, and has not run out.
	Stopping bool
	// Killed means that systemd's timeout has run out, and that KILL has ended the main process.
	Killed bool
}

// State asks systemd.
func (u *Unit) State() (UnitState, error) {
	now, err := u.answer.show("MainPID,SubState,StatusText,Result,ExecMainStatus")
	if err != nil {
		return UnitState{}, err
	}
	state := UnitState{Killed: now["Result"] == "timeout" && now["ExecMainStatus"] == "9"}
	if now.mainPID() == u.answer.is.mainPID() {
		state.Status = fmt.Sprintf("%.*s", maxStatus, now["StatusText"])
		state.Stopping = now["SubState"] == "stop" || now["SubState"] == "stop-sigterm"
	}
	return state, nil
}

// Extend asks systemd, in the service's name, to let it run for at least this long from now. It never shortens a
// timeout, and leaves nothing to undo.
func (u *Unit) Extend(by time.Duration) error {
	message := fmt.Sprint("EXTEND_TIMEOUT_USEC=", by.Microseconds())
	return notify(u.answer.runtimeDir()+"/systemd/notify", operator(u.answer.manager), u.answer.is.mainPID(), message)
}
