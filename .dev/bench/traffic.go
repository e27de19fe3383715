//go:build linux

package main

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/traffic"
)

const busyPort = 8081

// runResponder answers one request slowly, and prints how long after that TERM came.
func runResponder() {
	terminated, answered := make(chan os.Signal, 1), make(chan time.Time, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println(listener.Addr())
	go func() {
		check(http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			fmt.Println("begun")
			time.Sleep(appDrain)
			answered <- time.Now()
		})))
	}()
	<-terminated
	fmt.Println(time.Since(<-answered))
}

func termAfterAnswer() {
	var took []time.Duration
	for range runsOr(15) {
		app := exec.Command(appName, "respond")
		out := bufio.NewReader(must(app.StdoutPipe()))
		next := func() string { return strings.TrimSpace(must(out.ReadString('\n'))) }
		check(app.Start())
		conn := must(net.Dial("tcp", next()))
		fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
		next()
		timed("", "softstop", "stop", strconv.Itoa(app.Process.Pid))
		took = append(took, must(time.ParseDuration(next())))
		check(app.Wait())
		conn.Close()
	}
	under("from a server's last answer to its TERM", percentile(took, 50), 20*time.Millisecond)
}

func lookAtConnections() {
	server := start("needle", 1, "serve", busyPort)
	defer server.end()
	defer start("client", 1, "dial", busyPort, 10000).end()
	members := []*proc.Process{proc.Read(proc.Default(), server[0])}
	listeners := must(proc.NewTable(proc.Default()).Listeners(proc.Port{Number: busyPort}))
	watcher := traffic.Watch(traffic.Server{Listeners: listeners, Members: func() []*proc.Process { return members }})
	defer watcher.Close()
	var took []time.Duration
	for range runsOr(21) {
		view := must(watcher.Look())
		took = append(took, time.Since(view.At))
		if len(view.Connections) != 10000 {
			fail("the look found %d connections", len(view.Connections))
		}
	}
	under("a look at a server's 10,000 connections", percentile(took, 50), 30*time.Millisecond)
}

func stopIdleServer() {
	port := busyPort
	by := func(flags ...string) func() sample {
		return func() sample {
			port++
			server := start("needle", 1, "serve", port)
			defer start("client", 1, "dial", port, 1000).end()
			time.Sleep(2 * time.Second) // or the connections would be new, and not idle
			return timed("", append([]string{"softstop", "stop", server.words()[0]}, flags...)...)
		}
	}
	ours, none := compare(3, by(), by("--drain", "none"))
	line{"stopping a server with 1,000 idle connections", ms(ours.took), "`--drain none`", ms(none.took), times(none.took, ours.took),
		"within 5 ms", ours.took <= none.took+5*time.Millisecond}.print()
}
