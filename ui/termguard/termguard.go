// Package termguard keeps Bubble Tea from querying the terminal before main. That query costs every command five
// seconds on a terminal that never answers, and swallows what was typed ahead.
//
// The query is skipped when TERM is dumb. Go initialises packages in the order of their paths as their imports allow,
// so this one comes first only as long as it imports nothing but syscall.
package termguard

import "syscall"

var term, wasSet = syscall.Getenv("TERM")

func init() { _ = syscall.Setenv("TERM", "dumb") }

// Restore puts TERM back. It is the first call of main.
func Restore() {
	if wasSet {
		_ = syscall.Setenv("TERM", term)
	} else {
		_ = syscall.Unsetenv("TERM")
	}
}
