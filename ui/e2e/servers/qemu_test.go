package servers

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
)

// guest is a boot sector that waits for the ACPI power button and then turns the machine off. It writes "u" to the
// serial port when it is up, and "d" when it has been asked to shut down.
var guest = []byte{
	0xba, 0x02, 0x06, 0xb8, 0x00, 0x01, 0xef, // enable the button: out 0x602, 0x100
	0xba, 0xf8, 0x03, 0xb0, 'u', 0xee, // out 0x3f8, 'u'
	0xf4, 0xba, 0x00, 0x06, 0xed, 0xf6, 0xc4, 0x01, 0x74, 0xf6, // halt, until in 0x600 has 0x100
	0xba, 0xf8, 0x03, 0xb0, 'd', 0xee, // out 0x3f8, 'd'
	0xba, 0x04, 0x06, 0xb8, 0x00, 0x20, 0xef, // power off: out 0x604, 0x2000
	0xeb, 0xfe,
}

func startGuest(t *testing.T, monitor string) (s *server, pid string) {
	disk := make([]byte, 512)
	copy(disk, guest)
	copy(disk[510:], "\x55\xaa")
	s = newServer(t)
	proctest.Must(t, os.WriteFile(s.dir+"/disk", disk, 0o644))
	args := "-nodefaults -display none -m 16 -serial file:serial -drive file=disk,format=raw " + monitor
	s.Process = proctest.Start(t, s.command(nil, "qemu-system-x86_64", strings.Fields(args)...))
	proctest.Eventually(t, "the guest is up", func() bool { return s.serial() == "u" })
	return s, strconv.Itoa(s.PID)
}

func (s *server) serial() string { return proctest.ReadFile(s.dir + "/serial") }

func TestAGuestIsShutDownByItsPowerButton(t *testing.T) {
	t.Parallel()
	for name, monitor := range map[string]string{
		"qmp":     "-qmp unix:$DIR/m,server=on,wait=off",
		"monitor": "-monitor unix:m,server=on,wait=off",
		"chardev": "-chardev socket,id=c,path=$DIR/m,server=on,wait=off -mon chardev=c,mode=control",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, pid := startGuest(t, monitor)
			call := stop(t, pid).Exits(0)
			call.Ends("", event.Stopped)
			wantSignals(t, call, "", "")
			proctest.Equal(t, "what the guest wrote", s.serial(), "ud")
		})
	}
}

func TestAGuestWithNoMonitorIsNotCutOff(t *testing.T) {
	t.Parallel()
	s, pid := startGuest(t, "")
	stop(t, "--term-timeout", "100ms", pid).Exits(5).Says("no monitor socket").Ends("", event.Held)
	if !s.Running() {
		t.Fatal("qemu has gone")
	}
	stop(t, "--term", "TERM", pid).Exits(0)
}
