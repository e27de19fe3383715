package event

import (
	"encoding/json"
	"fmt"
	"time"
)

// timeLayout keeps the fraction even when it is zero.
const timeLayout = "2006-01-02T15:04:05.000000Z07:00"

type header struct {
	Event  string `json:"event"`
	Time   string `json:"time"`
	Host   string `json:"host,omitempty"`
	ID     ID     `json:"id,omitempty"`
	Target string `json:"target,omitempty"`
	PID    *int   `json:"pid,omitempty"`
}

// MarshalJSON writes one flat object.
func (e Event) MarshalJSON() ([]byte, error) {
	h := header{Event: e.Body.kind(), Time: e.Time.Format(timeLayout), Host: e.Host, ID: e.ID, Target: e.Target}
	if e.ID != 0 {
		h.PID = &e.PID
	}
	head, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(e.Body)
	if err != nil {
		return nil, err
	}
	head[len(head)-1] = ','
	return append(head, body[1:]...), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (e *Event) UnmarshalJSON(data []byte) (err error) {
	var h header
	if err := json.Unmarshal(data, &h); err != nil {
		return err
	}
	*e = Event{Host: h.Host, ID: h.ID, Target: h.Target}
	if h.PID != nil {
		e.PID = *h.PID
	}
	if e.Time, err = time.Parse(time.RFC3339, h.Time); err != nil {
		return err
	}
	switch h.Event {
	case Plan{}.kind():
		e.Body, err = decode[Plan](data)
	case Countdown{}.kind():
		e.Body, err = decode[Countdown](data)
	case Signal{}.kind():
		e.Body, err = decode[Signal](data)
	case Phase{}.kind():
		e.Body, err = decode[Phase](data)
	case Pool{}.kind():
		e.Body, err = decode[Pool](data)
	case Hook{}.kind():
		e.Body, err = decode[Hook](data)
	case Progress{}.kind():
		e.Body, err = decode[Progress](data)
	case Note{}.kind():
		e.Body, err = decode[Note](data)
	case Result{}.kind():
		e.Body, err = decode[Result](data)
	case Summary{}.kind():
		e.Body, err = decode[Summary](data)
	default:
		err = fmt.Errorf("unknown event %q", h.Event)
	}
	return err
}

func decode[B Body](data []byte) (body B, err error) {
	err = json.Unmarshal(data, &body)
	return body, err
}
