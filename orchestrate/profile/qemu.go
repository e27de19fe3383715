package profile

import (
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/config"
)

// guestPatience is how long a guest gets to shut down.
const guestPatience = 15 * time.Minute

func (f *fitting) qemu() {
	for _, monitor := range qemuMonitors(f.p.Args()) {
		// -daemonize leaves the folder that a relative path began in.
		paths := []string{f.abs(monitor.Path), f.under(f.p.Getenv("PWD"), monitor.Path)}
		if at := slices.IndexFunc(paths, f.p.View().Exists); at >= 0 {
			monitor.Path = paths[at]
			f.Drain = config.StageRules{Actions: []config.Action{{PowerButton: &monitor}}, Until: config.Exit, Timeout: new(guestPatience)}
			return
		}
	}
	f.warn("it has no monitor socket to press the guest's power button through, and any signal cuts the guest off, so it is left running; " +
		"shut the guest down from inside or with virsh, or pass --term TERM to cut it off")
}

// qemuMonitors lists the unix sockets that a command line gives to monitors.
func qemuMonitors(args []string) (monitors []config.Monitor) {
	given := func(name string) []string { return options(args, "-"+name, "--"+name) }
	for _, name := range []string{"qmp", "qmp-pretty", "monitor"} {
		for _, value := range given(name) {
			if rest, ok := strings.CutPrefix(value, "unix:"); ok {
				monitors = append(monitors, config.Monitor{Path: qemuProperty(rest, "path", true), QMP: name != "monitor"})
			}
		}
	}
	for _, mon := range given("mon") {
		for _, device := range given("chardev") {
			path := qemuProperty(device, "path", false)
			if strings.HasPrefix(device, "socket,") && path != "" && qemuProperty(device, "id", false) == qemuProperty(mon, "chardev", true) {
				monitors = append(monitors, config.Monitor{Path: path, QMP: qemuProperty(mon, "mode", false) == "control"})
			}
		}
	}
	return monitors
}

// qemuProperty reads a key of "first,key=value,key=value". An implied key may be left out before the first value.
func qemuProperty(list, key string, implied bool) string {
	parts := strings.Split(list, ",")
	for _, part := range parts {
		if value, ok := strings.CutPrefix(part, key+"="); ok {
			return value
		}
	}
	if implied {
		return parts[0]
	}
	return ""
}
