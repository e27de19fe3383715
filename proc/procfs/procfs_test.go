package procfs

import (
	"net/netip"
	"strings"
	"syscall"
	"testing"
)

const (
	statTail = ") S 7 9 9 34816 9 4194304 1 0 0 0 30 12 0 0 20 0 3 0 5000 1 42 1 1 1 1 0 0 0 0 0 0 0 0 0 17 0 0 0 0 0 0 1 1 1 1 1 1 1 6\n"
	status   = "Name:\tx\nState:\tT (stopped)\nTgid:\t70\nUid:\t1\t2\t3\t4\nGid:\t5\t6\t7\t8\nGroups:\t10 11 \nNSpid:\t70\t1\nSigIgn:\t0000000000000001\nSigCgt:\t0000000000000800\n"
	tcp      = "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n" +
		"   0: 0100007F:1F90 00000000:0000 0A 00000000:00000003 00:00000000 00000000     0        0 4242 1\n" +
		"   1: 0000000000000000FFFF00000100007F:0050 00000000000000000000000001000000:9C40 01 00000000:00000000 00:00000000 00000000 0 0 7 1\n"
)

func TestStatWithAHostileName(t *testing.T) {
	got, err := ParseStat([]byte("8 (a) Z 1 (b" + statTail))
	want := Stat{Comm: "a) Z 1 (b", State: 'S', PPID: 7, TTY: 34816, Threads: 3, Start: 5000, Exit: 6}
	if got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestStatus(t *testing.T) {
	s, err := ParseStatus([]byte(status))
	if err != nil || s.State != 'T' || s.TGID != 70 || s.InnerPID != 1 || s.UID != 1 || s.EUID != 2 || s.EGID != 6 || len(s.Groups) != 2 ||
		!s.Ignored.Has(syscall.SIGHUP) || !s.Caught.Has(12) || s.Caught.Has(syscall.SIGTERM) {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestSockets(t *testing.T) {
	rows := ParseInetSockets([]byte(tcp))
	if len(rows) != 2 || rows[0].Local != netip.MustParseAddrPort("127.0.0.1:8080") || rows[0].Queue != 3 || rows[0].Inode != 4242 ||
		rows[1].Local != netip.MustParseAddrPort("127.0.0.1:80") || rows[1].Remote != netip.MustParseAddrPort("[::1]:40000") {
		t.Errorf("got %+v", rows)
	}
	rows = ParseUnixSockets([]byte("0: 00000002 00000000 00010000 0001 01 55 /run/a b.sock\n0: 00000003 00000000 00000000 0001 03 56\n"))
	if len(rows) != 1 || rows[0] != (Socket{Inode: 55, Path: "/run/a b.sock", Listening: true}) {
		t.Errorf("got %+v", rows)
	}
}

func FuzzFiles(f *testing.F) {
	for _, seed := range []string{"8 (x" + statTail, status, tcp} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseStat([]byte(text))
		_, _ = ParseStatus([]byte(text))
		if rows := len(ParseInetSockets([]byte(text))) + len(ParseUnixSockets([]byte(text))); rows > 2*(strings.Count(text, "\n")+1) {
			t.Errorf("%d rows", rows)
		}
		// A process chooses its own name, and must not be able to choose its parent with it.
		if stat, err := ParseStat([]byte("8 (" + text + statTail)); err != nil || stat.Comm != text || stat.PPID != 7 {
			t.Errorf("the name %q gave %+v, %v", text, stat, err)
		}
	})
}
