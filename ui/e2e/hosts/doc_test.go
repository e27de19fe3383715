// Package hosts tests the built binary against real sshd, each with a process table of its own.
package hosts
