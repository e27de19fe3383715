package supervisor

import (
	"regexp"
	"strings"
	"sync"

	"softstop.example/softstop/proc/procfs"
)

// place is what a control group's path tells. Whoever owns a part of the hierarchy chooses the names in it, so a
// place is only a lead, which the supervisor has to confirm.
type place struct {
	// pod is the UID of a Kubernetes pod.
	pod string
	// container is the full ID, and runtime is docker or podman.
	container, runtime string
	// unit is the innermost service, unless a container lies within it. It is a user's if userUnit is set.
	unit     string
	userUnit bool
}

func (p place) shortID() string { return p.container[:12] }

func placeOf(pid int) place {
	var buf [1024]byte
	text, _ := procfs.Read(pid, "cgroup", buf[:0])
	return parseCgroup(string(text))
}

// parseCgroup reads systemd's version 1 hierarchy if the process has a place in it, and otherwise the unified one.
// A host with neither shows its containers under the pids controller.
func parseCgroup(text string) place {
	for _, prefix := range []string{":name=systemd:", "0::", ":pids:"} {
		for line := range strings.Lines(text) {
			number, path, found := strings.Cut(strings.TrimSuffix(line, "\n"), prefix)
			if !found || strings.Trim(number, "0123456789") != "" {
				continue
			}
			if in := parsePath(path); in != (place{}) {
				return in
			}
		}
	}
	return place{}
}

var (
	podPart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:.*kubepods.*-)?pod([0-9a-f]{8}[0-9a-f_-]{24,28})(?:\.slice)?(?::|$)`)
	})
	unitName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w:.\\@][\w:.\\@-]*\.[a-z]+$`) })
)

func parsePath(path string) (in place) {
	previous, user := "", false
	for part := range strings.SplitSeq(path, "/") {
		runtime, id := containerOf(previous, part)
		switch {
		case id != "":
			in, user = place{pod: in.pod, container: id, runtime: runtime}, false
		case strings.HasPrefix(part, "user@") && strings.HasSuffix(part, ".service"):
			in.unit, in.userUnit, user = "", false, true
		case strings.HasSuffix(part, ".service"):
			// systemd puts _ before a name that could be taken for a file of the kernel's.
			in.unit, in.userUnit = strings.TrimPrefix(part, "_"), user
		case strings.Contains(part, "pod"):
			if found := podPart().FindStringSubmatch(part); found != nil {
				in.pod = strings.ReplaceAll(found[1], "_", "-")
			}
		}
		previous = part
	}
	return in
}

func containerOf(previous, part string) (runtime, id string) {
	const length = 64
	part = strings.TrimSuffix(part, ".scope")
	if len(part) < length || strings.Trim(part[len(part)-length:], "0123456789abcdef") != "" {
		return "", ""
	}
	switch prefix, id := part[:len(part)-length], part[len(part)-length:]; {
	case prefix == "docker-", prefix == "" && previous == "docker":
		return "docker", id
	case prefix == "libpod-", prefix == "libpod-payload-":
		return "podman", id
	}
	return "", ""
}
