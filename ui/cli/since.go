package cli

import (
	"strconv"
	"strings"
	"time"

	"softstop.example/softstop/proc/fault"
)

// moment is a flag for a time in the past.
type moment struct{ value *time.Time }

func (moment) String() string { return "" }
func (moment) Type() string   { return "time" }

func (m moment) Set(text string) (err error) {
	*m.value, err = parseMoment(text, time.Now())
	return err
}

// parseMoment reads an age, a day or a time of day, in the zone of now.
func parseMoment(text string, now time.Time) (time.Time, error) {
	spelled := strings.ToLower(strings.TrimSpace(text))
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
	switch spelled {
	case "today":
		return today, nil
	case "yesterday":
		return today.AddDate(0, 0, -1), nil
	}
	if age, err := time.ParseDuration(spelled); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	for unit, days := range map[string]int{"d": 1, "w": 7} {
		number, found := strings.CutSuffix(spelled, unit)
		if count, err := strconv.ParseUint(number, 10, 16); found && err == nil {
			return now.AddDate(0, 0, -days*int(count)), nil
		}
	}
	if _, err := time.Parse("15:04", spelled); err == nil {
		spelled = today.Format(time.DateOnly) + " " + spelled
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, time.RFC3339} {
		at, err := time.ParseInLocation(layout, strings.ToUpper(spelled), now.Location())
		if err == nil && at.After(now) {
			return at, fault.New("%s is still to come", at.Format(time.DateTime)).Try("give a time in the past")
		}
		if err == nil {
			return at, nil
		}
	}
	return now, fault.New("%.40q is neither an age nor a time", text).Try("write 90m, 2h, 3d, today, yesterday, 14:30 or 2027-01-02")
}
