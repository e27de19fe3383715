package config

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// MaxDuration is the longest time that a flag or the file may give.
const MaxDuration = 7 * 24 * time.Hour

// ParseDuration reads "10", "1.5", "10s", "2m" or "1m 30s". A bare number is seconds.
func ParseDuration(text string) (time.Duration, error) {
	spelled := strings.ToLower(strings.TrimSpace(text))
	if strings.Trim(spelled, "+-.0123456789") == "" {
		spelled += "s"
	} else if !spacedDigits(spelled) {
		spelled = strings.ReplaceAll(spelled, " ", "")
	}
	d, err := time.ParseDuration(spelled)
	switch {
	case err != nil:
		return 0, fault.New("%.40q is not a duration", text).Try("write seconds or a number with ms, s, m or h, as in 10, 1.5s or 2m")
	case d < 0:
		return 0, fault.New("the duration %.40q is negative", text).Try("write 0 or more; to wait and never kill, set kill to never")
	case d > MaxDuration:
		return 0, fault.New("the duration %.40q is longer than a week", text).Try("a bare number is seconds; to wait and never kill, set kill to never")
	}
	return d, nil
}

// spacedDigits finds "1 30s", which must not be read as 130s.
func spacedDigits(text string) bool {
	const digits = ".0123456789"
	words := strings.Fields(text)
	for i := 1; i < len(words); i++ {
		if before := words[i-1]; strings.TrimRight(before, digits) != before && strings.TrimLeft(words[i], digits) != words[i] {
			return true
		}
	}
	return false
}

// ParseKill reads a kill policy.
func ParseKill(text string) (Kill, error) {
	return oneOf("kill policy", text, KillAuto, KillAlways, KillNever)
}

// ParseExitCode reads a process's exit code.
func ParseExitCode(text string) (int, error) {
	code, err := strconv.ParseUint(strings.TrimSpace(text), 10, 8)
	if err != nil {
		return 0, fault.New("%.40q is not an exit code", text).Try("write a number from 0 to 255")
	}
	return int(code), nil
}

func parseRole(text string) (Role, error) { return oneOf("role", text, Proxy, App, Store) }

// ParseCondition reads what a drain waits for.
func ParseCondition(text string) (Condition, error) {
	return oneOf("condition", text, Answered, NoConnections, Idle, Exit)
}

func oneOf[T ~string](what, text string, choices ...T) (T, error) {
	if word := T(strings.ToLower(strings.TrimSpace(text))); slices.Contains(choices, word) {
		return word, nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return "", fault.New("unknown %s %.40q", what, text).Try("%s", offer(text, names))
}

// ParseStageSignal reads a signal for the drain or the terminate stage.
func ParseStageSignal(text string) (proc.Signal, error) {
	sig, err := proc.ParseSignal(text)
	if sig == proc.KILL || sig == proc.STOP {
		return 0, fault.New("%s cannot drain or terminate, since no program can catch it", sig).
			Try("use a signal that the program handles, such as TERM; softstop kill sends KILL")
	}
	return sig, err
}
