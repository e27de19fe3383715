// Package fault is the error that an operator reads: one lower-case line with the thing and the cause, and a hint
// with the next step.
package fault

import (
	"errors"
	"fmt"
)

// Error is a reason to do nothing. It travels between hosts as JSON.
type Error struct {
	Text string `json:"text"`
	Hint string `json:"hint,omitempty"`
	// NoMatch marks a selector that is sound but matches nothing.
	NoMatch bool `json:"no_match,omitempty"`
}

func (e *Error) Error() string { return e.Text }

// New returns a refusal.
func New(format string, args ...any) *Error { return &Error{Text: fmt.Sprintf(format, args...)} }

// NoMatch returns the error for a selector that matches nothing.
func NoMatch(format string, args ...any) *Error {
	return &Error{Text: fmt.Sprintf(format, args...), NoMatch: true}
}

// Try sets the hint.
func (e *Error) Try(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Of returns err's whole text, with the hint and kind of the Error that it wraps, if any.
func Of(err error) *Error {
	out := Error{}
	if inner, ok := errors.AsType[*Error](err); ok {
		out = *inner
	}
	out.Text = err.Error()
	return &out
}

// IsNoMatch reports whether err says that a selector matches nothing.
func IsNoMatch(err error) bool { return err != nil && Of(err).NoMatch }

// In puts the name of the flag or the key that an error is about in front of it.
func In(name string, err error) error {
	f := Of(err)
	f.Text = name + ": " + f.Text
	return f
}
