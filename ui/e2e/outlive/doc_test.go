// Package outlive tests, beside a real systemd, that a service outlives the session or unit that started it.
package outlive
