//go:build linux

package main

const port = 8080

// find compares two commands that must both print the PID of a server.
func find(work string, connections int, factor float64, ours []string, peer string, theirs ...string) {
	server := start("needle", 1, "serve", port)
	defer server.end()
	if connections > 0 {
		defer start("client", 1, "dial", port, connections).end()
	}
	pid := server.words()[0]
	a, b := compare(15,
		func() sample { return timed(pid, append([]string{"softstop", "find"}, ours...)...) },
		func() sample { return timed(pid, theirs...) })
	beats(work, a.took, peer, b.took, factor)
}

func findName() { find("`find NAME`", 0, 2, []string{"needle"}, "`pidof`", "pidof", "needle") }

func findMatch() {
	const pattern = "needle.*serve [0-9]+"
	find("`find --match`", 0, 5, []string{"--match", pattern}, "`pgrep -f`", "pgrep", "-f", pattern)
}

func findPort() {
	find("`find :PORT`", 0, 2, []string{":8080"}, "`ss -ltnp`", "ss", "-ltnp", "sport = :8080")
}

func findBusyPort() {
	find("`find :PORT`, with 10,000 connections", 10000, 3, []string{":8080"}, "`ss -ltnp`", "ss", "-ltnp", "sport = :8080")
}
