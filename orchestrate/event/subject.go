package event

// Subject is a part of a target that events give the present state of, each replacing the one before: a pool, a
// hook, a stage, its phase or its progress.
type Subject struct {
	ID ID
	// Kind is that of the events, as in JSON.
	Kind, Name string
}

// Subject returns what an event is about, or the zero Subject for one that replaces nothing. Between two events with
// the same state only counts and times have changed.
func (e Event) Subject() (about Subject, state string) {
	about = Subject{ID: e.ID, Kind: e.Body.kind()}
	switch body := e.Body.(type) {
	case Pool:
		about.Name, state = body.Name, string(body.State)
	case Hook:
		about.Name, state = body.Name, string(body.State)
	case Countdown:
		about.Name = string(body.Stage)
		if body.Paused {
			state = "paused"
		} else if body.Held {
			state = "held"
		}
	case Phase:
		state = string(body.Phase)
	case Progress:
		state = string(body.Listener)
	default:
		return Subject{}, ""
	}
	return about, state
}
