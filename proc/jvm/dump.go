package jvm

import (
	"slices"
	"strconv"
	"strings"
)

// dump is a thread dump.
type dump struct {
	// threads are in the order of their start.
	threads   []thread
	deadlocks [][]thread
}

type thread struct {
	name string
	// id counts up as Thread objects are made, which can be long before they are started.
	id int
	// frames are innermost first, as "com.acme.Outbox.flush(Outbox.java:88)".
	frames []string
	// wants and holds are the addresses of monitors.
	wants string
	holds []string
}

func parseDump(text string) dump {
	sections := strings.Split(text, "\nFound one Java-level deadlock:")
	d := dump{threads: parseThreads(sections[0])}
	// Java 8 lists the newest thread first.
	named := func(name string) int {
		return slices.IndexFunc(d.threads, func(t thread) bool { return t.name == name })
	}
	if at := named("Finalizer"); at >= 0 && at < named("Reference Handler") {
		slices.Reverse(d.threads)
	}
	for _, section := range sections[1:] {
		_, stacks, _ := strings.Cut(section, "\nJava stack information")
		if threads := parseThreads(stacks); len(threads) > 0 {
			d.deadlocks = append(d.deadlocks, threads)
		}
	}
	return d
}

func parseThreads(text string) []thread {
	var (
		threads  []thread
		released string
	)
	for line := range strings.Lines(text) {
		if header, ok := strings.CutPrefix(line, `"`); ok {
			name, rest, _ := cutLast(header, `"`)
			number, _, _ := strings.Cut(strings.TrimPrefix(rest, " #"), " ")
			id, _ := strconv.Atoi(number)
			threads, released = append(threads, thread{name: name, id: id}), ""
			continue
		}
		if len(threads) == 0 {
			continue
		}
		t := &threads[len(threads)-1]
		line = strings.TrimSpace(line)
		if frame, ok := strings.CutPrefix(line, "at "); ok {
			t.frames = append(t.frames, frame)
			continue
		}
		verb, rest, _ := strings.Cut(line, " <")
		switch monitor, _, _ := strings.Cut(rest, ">"); verb {
		case "- waiting to lock":
			t.wants = monitor
		case "- waiting on", "- waiting to re-lock in wait()":
			released = monitor
		case "- locked":
			if monitor != released {
				t.holds = append(t.holds, monitor)
			}
		}
	}
	return threads
}

// in reports whether a method is on the thread's stack.
func (t thread) in(method string) bool {
	return slices.ContainsFunc(t.frames, func(frame string) bool { return strings.HasPrefix(frame, method+"(") })
}

// appFrames returns the frames that are the app's own, innermost first.
func (t thread) appFrames() []string {
	platform := []string{"java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.", "kotlinx.", "scala.", "softstop."}
	return slices.DeleteFunc(slices.Clone(t.frames), func(frame string) bool {
		inPlatform := slices.ContainsFunc(platform, func(prefix string) bool { return strings.HasPrefix(frame, prefix) })
		return inPlatform || strings.Contains(frame, "$$Lambda")
	})
}

// String is as `"Thread-0" in Retry.pause:12 < Outbox.flush:88 < Main.stop:30`. The innermost frame is often a helper.
func (t thread) String() string {
	const shown = 3
	name := `"` + brief(t.name) + `"`
	if len(t.frames) == 0 {
		return name
	}
	frames := t.appFrames()
	if len(frames) == 0 {
		frames = t.frames[:1]
	}
	var places []string
	for _, frame := range frames[:min(len(frames), shown)] {
		places = append(places, place(frame))
	}
	return name + " in " + strings.Join(places, " < ")
}

func place(frame string) string {
	qualified, source, _ := strings.Cut(frame, "(")
	class, method, _ := cutLast(qualified, ".")
	text := class[strings.LastIndexByte(class, '.')+1:] + "." + method
	if _, line, ok := cutLast(source, ":"); ok {
		text += ":" + strings.TrimSuffix(line, ")")
	}
	return brief(text)
}
