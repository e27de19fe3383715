//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const patience = 30 * time.Second

// group is the PIDs of some fixtures. They are daemons, so init reaps them at once.
type group []int

// start returns when count fixtures of that name are ready.
func start(name string, count int, role string, numbers ...int) (pids group) {
	if count == 0 {
		return nil
	}
	cmd := exec.Command(name, append([]string{strconv.Itoa(count), role}, group(numbers).words()...)...)
	cmd.Stderr = os.Stderr
	for _, word := range strings.Fields(string(must(cmd.Output()))) {
		pids = append(pids, must(strconv.Atoi(word)))
	}
	if len(pids) != count {
		fail("only %d of %d started: %s", len(pids), count, cmd)
	}
	return pids
}

func (g group) words() (words []string) {
	for _, pid := range g {
		words = append(words, strconv.Itoa(pid))
	}
	return words
}

func (g group) signal(sig syscall.Signal) {
	for _, pid := range g {
		check(syscall.Kill(pid, sig))
	}
}

// gone waits until they have been reaped.
func (g group) gone() {
	for _, pid := range g {
		for limit := time.Now().Add(patience); syscall.Kill(pid, 0) == nil; time.Sleep(time.Millisecond) {
			if time.Now().After(limit) {
				fail("%s: PID %d is still there", current, pid)
			}
		}
	}
}

func (g group) end() {
	g.signal(syscall.SIGKILL)
	g.gone()
}

// sample is one run of a command.
type sample struct {
	took time.Duration
	kib  int
}

// timed runs a command that must succeed and print the text. A small parent does the timing, since a child's peak
// memory starts from its parent's.
func timed(text string, command ...string) (s sample) {
	output, figures := must(os.Create("/tmp/output")), must(os.Create("/tmp/figures"))
	defer output.Close()
	defer figures.Close()
	cmd := exec.Command("fixture", append([]string{"time"}, command...)...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = output, output, []*os.File{figures}
	err := cmd.Run()
	if said := string(must(os.ReadFile(output.Name()))); err != nil || !strings.Contains(said, text) {
		fail("%s should succeed and print %q: %v\n%s", command, text, err, said[max(0, len(said)-2000):])
	}
	must(fmt.Sscan(string(must(os.ReadFile(figures.Name()))), &s.took, &s.kib))
	return s
}

func runsOr(usual int) int {
	if *runs > 0 {
		return *runs
	}
	return usual
}

// compare runs two things in turns, after a turn to warm up, and returns each one's median time and highest peak.
func compare(usual int, a, b func() sample) (sample, sample) {
	var times [2][]time.Duration
	var peaks [2]int
	for turn := range runsOr(usual) + 1 {
		for i, run := range []func() sample{a, b} {
			if s := run(); turn > 0 {
				times[i], peaks[i] = append(times[i], s.took), max(peaks[i], s.kib)
			}
		}
	}
	return sample{percentile(times[0], 50), peaks[0]}, sample{percentile(times[1], 50), peaks[1]}
}

func percentile(times []time.Duration, p int) time.Duration {
	slices.Sort(times)
	return times[(len(times)*p+99)/100-1]
}

// current is the name of the row that is being measured.
var current string

type line struct {
	work, ours, peer, theirs, ratio, target string
	holds                                   bool
}

func (l line) print() {
	holds := "**no**"
	if l.holds {
		holds = "yes"
	}
	fmt.Printf("| %s |\n", strings.Join([]string{current, l.work, l.ours, l.peer, l.theirs, l.ratio, l.target, holds}, " | "))
}

func ms(d time.Duration) string { return fmt.Sprintf("%.1f ms", float64(d)/float64(time.Millisecond)) }

func times(a, b time.Duration) string { return fmt.Sprintf("%.2f×", float64(a)/float64(b)) }

// beats prints a line whose target is to be some times as fast as a peer.
func beats(work string, ours time.Duration, peer string, theirs time.Duration, factor float64) {
	line{work, ms(ours), peer, ms(theirs), times(theirs, ours), fmt.Sprintf("%g× or more", factor), float64(ours)*factor <= float64(theirs)}.print()
}

func under(work string, ours, limit time.Duration) {
	line{work: work, ours: ms(ours), target: fmt.Sprintf("under %d ms", limit.Milliseconds()), holds: ours < limit}.print()
}

func fits(peer string, ours, theirs sample, limitMB int) {
	mb := func(s sample) string { return fmt.Sprintf("%.1f MB", float64(s.kib)*1024/1e6) }
	line{"its peak memory", mb(ours), peer, mb(theirs), "", fmt.Sprintf("under %d MB", limitMB), ours.kib*1024 < limitMB*1e6}.print()
}
