//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

func killOnTime() {
	var first, last []time.Duration
	early := 0
	for range runsOr(3) {
		exits, deadlines := killThousand()
		var late []time.Duration
		for pid, exit := range exits {
			late = append(late, exit.Sub(deadlines[pid]))
			if exit.Before(deadlines[pid]) {
				early++
			}
		}
		earliest := func(m map[int]time.Time) time.Time {
			return slices.MinFunc(slices.Collect(maps.Values(m)), time.Time.Compare)
		}
		first, last = append(first, earliest(exits).Sub(earliest(deadlines))), append(last, slices.Max(late))
	}
	under("first deadline to first death, of 1,000 with the console drawing", percentile(first, 50), 5*time.Millisecond)
	under("the latest of those deaths, after its own deadline", percentile(last, 50), 50*time.Millisecond)
	line{work: "deaths before their deadline", ours: strconv.Itoa(early), target: "none", holds: early == 0}.print()
}

// killThousand returns, by PID, when another process saw each worker die and the deadline that softstop had named.
func killThousand() (exits, deadlines map[int]time.Time) {
	pids := start("worker", 1000, "stubborn")
	observer := exec.Command("fixture", append([]string{"observe"}, pids.words()...)...)
	observer.Stderr = os.Stderr
	seen := bufio.NewReader(must(observer.StdoutPipe()))
	check(observer.Start())
	must(seen.ReadString('\n'))
	console := open("softstop", "stop", "--yes", "--all", "--term-timeout", "1s", "worker")
	console.sees(0, "left")
	console.wait()
	pids.gone()

	exits, deadlines = map[int]time.Time{}, map[int]time.Time{}
	for range pids {
		var pid int
		var at int64
		must(fmt.Fscan(seen, &pid, &at))
		exits[pid] = time.Unix(0, at)
	}
	check(observer.Wait())
	for text := range strings.Lines(string(must(exec.Command("softstop", "history", "last", "--json").Output()))) {
		var e event.Event
		check(json.Unmarshal([]byte(text), &e))
		if stage, ok := e.Body.(event.Countdown); ok && stage.Stage == report.Terminate {
			deadlines[e.PID] = stage.Deadline
		}
	}
	if len(deadlines) != len(pids) {
		fail("the history has %d of %d deadlines", len(deadlines), len(pids))
	}
	return exits, deadlines
}

// rowName is in the name of the crowd and of its services, so it shows once there are rows.
const rowName = "bystander"

// eachList measures the two lists that the console can open on. sign is a text that shows when the list is there.
// btop has its defaults, but for the refresh.
func eachList(measure func(list, sign string)) {
	check(os.MkdirAll("btop", 0o755))
	write("btop/btop.conf", "#? Config file for btop\nupdate_ms = 1000\n")
	measure("every process", rowName)
	for i := range 20 {
		defer start("bystander-web", 1, "serve", port+i).end()
	}
	measure("20 services with their ports", ":"+strconv.Itoa(port))
}

// firstScreen waits for the services' ports, where there are any.
func firstScreen() {
	until := func(program, text string) func() sample {
		return func() sample {
			t := open(program)
			defer t.end()
			return sample{took: t.sees(0, text).Sub(t.began)}
		}
	}
	eachList(func(list, sign string) {
		ours, theirs := compare(7, until("softstop", sign), until("btop", rowName))
		beats("console, first screen: "+list, ours.took, "btop", theirs.took, 2)
	})
}

// usage is the processor time and the peak memory so far.
func (t *terminal) usage() (s sample) {
	pid := t.cmd.Process.Pid
	var used unix.Timespec
	check(unix.ClockGettime(int32(^pid<<3|2), &used)) // as clock_getcpuclockid names it
	_, peak, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "VmHWM:")
	must(fmt.Sscan(peak, &s.kib))
	s.took = time.Duration(used.Nano())
	return s
}

func idleConsole() {
	seconds := time.Duration(runsOr(10))
	idle := func(program string, details bool) sample {
		t := open(program)
		defer t.end()
		t.sees(0, rowName)
		if details {
			t.press("\r", "Process")
		}
		time.Sleep(1500 * time.Millisecond)
		before := t.usage()
		time.Sleep(seconds * time.Second)
		s := t.usage()
		s.took = (s.took - before.took) / seconds
		return s
	}
	eachList(func(list, _ string) {
		ours, theirs := idle("softstop", false), idle("btop", false)
		beats("console, idle CPU per second of the details: "+list, idle("softstop", true).took, "btop", theirs.took, 5)
		beats("console, idle CPU per second: "+list, ours.took, "btop", theirs.took, 5)
		fits("btop", ours, theirs, 40)
	})
}

// The probe is the target under the cursor, whose reports are on the screen. Each of its hooks changes about as often
// as another target's one hook.
const probeHooks, probeMS = 8, 13

func latency() {
	probe, others := start("probe", 1, "report", probeMS, probeHooks), start("worker", 199, "report", 100, 1)
	defer probe.end()
	defer others.end()
	t := open("softstop", "stop", "--yes", "--all", "--drain-timeout", "10m", "probe", "worker")
	defer t.end()
	const onAll, onProbe = "Keys act on all", "Keys act on probe"
	t.sees(0, onAll)
	time.Sleep(500 * time.Millisecond)

	keys := []time.Duration{t.press("j", onProbe)}
	for range runsOr(50) {
		for _, key := range [][2]string{{"k", onAll}, {"j", onProbe}} {
			// Or each key would come at the same moment of a frame.
			time.Sleep(rand.N(17 * time.Millisecond))
			keys = append(keys, t.press(key[0], key[1]))
		}
	}
	tail := func(what string, took []time.Duration) {
		under(fmt.Sprintf("%s to screen with 200 targets reporting, 99th percentile of %d (median %s)", what, len(took), ms(percentile(took, 50))),
			percentile(took, 99), 50*time.Millisecond)
	}
	tail("key", keys)
	from, since := len(t.output()), time.Now()
	time.Sleep(time.Duration(runsOr(50)) * 60 * time.Millisecond)
	tail("report", reportDelays(t, from, since))
}

// reportDelays has the delay of each report that the probe made since a time. One that was never drawn counts until
// the next of its hook was.
func reportDelays(t *terminal, from int, since time.Time) (delays []time.Duration) {
	drawn := t.output()[from:]
	latest := map[int]int{}
	for _, at := range regexp.MustCompile(strconv.Itoa(probeHooks)+`<\d+@\d+>`).FindAllIndex(drawn, -1) {
		var n int
		var micros int64
		must(fmt.Sscanf(string(drawn[at[0]:at[1]]), "%d<%d@%d>", new(int), &n, &micros))
		before, known := latest[n%probeHooks]
		for missed := n; known && missed > before; missed -= probeHooks {
			if sent := time.UnixMicro(micros).Add(time.Duration(missed-n) * probeMS * time.Millisecond); sent.After(since) {
				delays = append(delays, t.when(from+at[1]).Sub(sent))
			}
		}
		latest[n%probeHooks] = max(n, before)
	}
	if delays == nil {
		fail("no report reached the screen")
	}
	return delays
}
