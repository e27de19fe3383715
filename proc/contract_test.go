package proc_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// contract runs a test against each back end.
func contract(t *testing.T, test func(*testing.T, proc.Backend)) {
	t.Run("default", func(t *testing.T) { test(t, proc.Default()) })
	t.Run("portable", func(t *testing.T) { test(t, proc.Portable()) })
}

// shell starts a script that prints "ready".
func shell(t *testing.T, script string) *proctest.Process {
	t.Helper()
	p := proctest.Start(t, exec.Command("sh", "-c", script))
	p.Await(t, "ready")
	return p
}

func sleeper(t *testing.T) *proctest.Process { return proctest.Start(t, exec.Command("sleep", "600")) }

func pids(processes []*proc.Process) (list []int) {
	for _, p := range processes {
		list = append(list, p.PID)
	}
	slices.Sort(list)
	return list
}

func selects(t *testing.T, sys proc.Backend, selector proc.Selector, want ...int) {
	t.Helper()
	found, err := proc.NewTable(sys).Select(selector)
	if slices.Sort(want); !slices.Equal(pids(found), want) || want == nil && !fault.IsNoMatch(err) {
		t.Errorf("%s selects %v (%v), want %v", selector, pids(found), err, want)
	}
}

func tree(t *testing.T, sys proc.Backend, pid int) *proc.Tree {
	t.Helper()
	table := proc.NewTable(sys)
	handle, err := table.Pin(table.Get(pid))
	if err != nil {
		t.Fatal(err)
	}
	tree, err := proc.NewTree(table.Get(pid), handle, func(p *proc.Process) bool { return p.Is("cat") }, func() {})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tree.Close)
	return tree
}

func awaitLife(t *testing.T, tree *proc.Tree, main bool, others int) {
	t.Helper()
	proctest.Eventually(t, fmt.Sprintf("main is %v with %d others", main, others), func() bool {
		life, _ := tree.Refresh()
		return life.Main == main && life.Others == others
	})
}

func TestNamesAreExact(t *testing.T) {
	contract(t, func(t *testing.T, sys proc.Backend) {
		dir := proctest.Dir(t)
		script, link := filepath.Join(dir, "orders.sh"), filepath.Join(dir, "nap")
		if err := errors.Join(os.WriteFile(script, []byte("echo ready; read x\n"), 0o600), os.Symlink(proctest.Need(t, "sleep"), link)); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("sh", "-eu", script, "billing.jar")
		if _, err := cmd.StdinPipe(); err != nil {
			t.Fatal(err)
		}
		scripted, linked := proctest.Start(t, cmd), proctest.Start(t, exec.Command(link, "600"))
		scripted.Await(t, "ready")
		selects(t, sys, proc.Selector{Name: "orders.sh"}, scripted.PID)
		selects(t, sys, proc.Selector{Name: "nap"}, linked.PID)
		selects(t, sys, proc.Selector{Name: "sleep", User: "0"}, linked.PID)
		selects(t, sys, proc.Selector{Match: regexp.MustCompile(`orders\.sh bill`)}, scripted.PID)
		selects(t, sys, proc.Selector{Name: "nap", User: "12345"})
		for _, name := range []string{"orders", "na", "billing.jar", "billing", "600", filepath.Base(os.Args[0])} {
			selects(t, sys, proc.Selector{Name: name})
		}
	})
}

func TestAPortSelectsItsListenerAndNoClient(t *testing.T) {
	contract(t, func(t *testing.T, sys proc.Backend) {
		hand := func(socket interface{ File() (*os.File, error) }, err error) int {
			if err != nil {
				t.Fatal(err)
			}
			file, _ := socket.File()
			defer file.Close()
			cmd := exec.Command("sleep", "600")
			cmd.ExtraFiles = []*os.File{file}
			return proctest.Start(t, cmd).PID
		}
		for _, ip := range []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback} {
			port := proctest.Port(t)
			listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip, Port: port})
			if err != nil && ip.To4() == nil {
				continue
			}
			server := hand(listener, err)
			client, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: ip, Port: port})
			hand(client, err)
			udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: ip, Port: port})
			datagrams := hand(udp, err)
			clientPort := client.LocalAddr().(*net.TCPAddr).Port
			_ = errors.Join(listener.Close(), client.Close(), udp.Close())
			selects(t, sys, proc.Selector{Port: proc.Port{Number: port}}, server)
			selects(t, sys, proc.Selector{Port: proc.Port{Number: port, UDP: true}}, datagrams)
			selects(t, sys, proc.Selector{Name: "sleep", Port: proc.Port{Number: port}}, server)
			selects(t, sys, proc.Selector{Port: proc.Port{Number: clientPort}})
			if sockets, _ := sys.Sockets(0, proc.Connections); !slices.ContainsFunc(sockets, func(s proc.Socket) bool { return s.Port().Number == clientPort }) {
				t.Errorf("the client's connection is not among %v", sockets)
			}
		}
	})
}

func TestAReusedPIDIsNeverSignalled(t *testing.T) {
	contract(t, func(t *testing.T, sys proc.Backend) {
		first := sleeper(t)
		table := proc.NewTable(sys)
		read := table.Get(first.PID)
		handle, err := table.Pin(read)
		if err != nil {
			t.Fatal(err)
		}
		defer handle.Close()
		if sys != proc.Default() {
			// This back end tells processes apart by start times, which come in ticks.
			time.Sleep(30 * time.Millisecond)
		}
		first.Signal(t, syscall.SIGKILL)
		first.Wait(t)
		var bystander *proctest.Process
		proctest.Eventually(t, "the PID is reused", func() bool {
			if os.WriteFile("/proc/sys/kernel/ns_last_pid", []byte(strconv.Itoa(first.PID-1)), 0) != nil {
				proctest.Missing(t, "ns_last_pid")
			}
			bystander = proctest.Start(t, exec.Command("sleep", "601"))
			return bystander.PID == first.PID
		})
		if err := handle.Signal(proc.KILL); !errors.Is(err, proc.ErrGone) || !handle.Exited() {
			t.Errorf("a signal to the old handle gave %v", err)
		}
		if _, err := table.Pin(read); !errors.Is(err, proc.ErrGone) && !errors.Is(err, proc.ErrChanged) {
			t.Errorf("pinning the old reading gave %v", err)
		}
		bystander.Signal(t, syscall.SIGUSR1)
		if got := bystander.Wait(t).Signal(); got != syscall.SIGUSR1 {
			t.Errorf("the bystander was ended by %v", got)
		}
	})
}

func TestAZombieHasExited(t *testing.T) {
	proctest.Anywhere(t)
	contract(t, func(t *testing.T, sys proc.Backend) {
		parent := shell(t, "sleep 600 & echo $! ready; exec sleep 601")
		child, _ := strconv.Atoi(strings.Fields(parent.Output())[0])
		proctest.Eventually(t, "both have become sleep", func() bool { return proc.Read(sys, parent.PID).Is("sleep") && proc.Read(sys, child).Is("sleep") })
		handle, err := sys.Pin(child)
		if err != nil {
			t.Fatal(err)
		}
		defer handle.Close()
		exited := make(chan struct{})
		if err := errors.Join(handle.OnExit(func() { close(exited) }), handle.Signal(proc.Signal(syscall.SIGABRT))); err != nil {
			t.Fatal(err)
		}
		<-exited
		selects(t, sys, proc.Selector{PID: child})
		if by, _ := handle.Exit(); sys == proc.Default() && !by.Signal.Fault() {
			t.Errorf("it was ended by %v", by)
		}
	})
}

func TestASuspendedProcessGetsItsSignal(t *testing.T) {
	proctest.Anywhere(t)
	contract(t, func(t *testing.T, sys proc.Backend) {
		p := shell(t, "trap 'exit 7' TERM; echo ready; kill -STOP $$; exit 8")
		proctest.Eventually(t, "it is suspended", func() bool { return proc.Read(sys, p.PID).Stat().Suspended })
		if err := tree(t, sys, p.PID).Signal(proc.TERM); err != nil || p.Wait(t).ExitStatus() != 7 {
			t.Errorf("%v, status %v", err, p.Wait(t))
		}
	})
}

func TestOrphansAreFollowedAndForeignersLeft(t *testing.T) {
	contract(t, func(t *testing.T, sys proc.Backend) {
		p := shell(t, "setsid sleep 600 & sleep 601 | cat & echo ready; wait")
		proctest.Eventually(t, "all three run", func() bool {
			found, _ := proc.NewTable(sys).Select(proc.Selector{Match: regexp.MustCompile("^(cat|sleep 60[01])$")})
			return len(found) == 3
		})
		tree := tree(t, sys, p.PID)
		awaitLife(t, tree, true, 2)
		if err := tree.Signal(proc.TERM); err != nil {
			t.Fatal(err)
		}
		awaitLife(t, tree, false, 2)
		first, _ := tree.Sweep(false)
		second, _ := tree.Sweep(false)
		if len(first) != 2 || len(second) != 0 {
			t.Errorf("swept %v, then %v", first, second)
		}
		awaitLife(t, tree, false, 0)
	})
}

func TestAForkingTreeIsKilledWhole(t *testing.T) {
	contract(t, func(t *testing.T, sys proc.Backend) {
		for range 8 {
			p := shell(t, `spawn() { i=0; while [ $i -lt 150 ]; do sleep 602 & i=$((i+1)); done; wait; }; spawn & spawn & echo ready; spawn`)
			tree := tree(t, sys, p.PID)
			if _, err := tree.Kill(); err != nil {
				t.Fatal(err)
			}
			awaitLife(t, tree, false, 0)
			selects(t, sys, proc.Selector{Match: regexp.MustCompile("sleep 602")})
		}
	})
}

func TestSocketsAreFoundAroundGapsInTheDescriptors(t *testing.T) {
	proctest.Anywhere(t)
	contract(t, func(t *testing.T, sys proc.Backend) {
		for _, layout := range []string{"s", "-s", "--s", "s-s", "ss--s-s"} {
			cmd := exec.Command("sleep", "600")
			for _, slot := range layout {
				var file *os.File
				if slot == 's' {
					listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
					if err != nil {
						t.Fatal(err)
					}
					file, _ = listener.File()
					listener.Close()
				}
				cmd.ExtraFiles = append(cmd.ExtraFiles, file)
			}
			p := proctest.Start(t, cmd)
			for _, file := range cmd.ExtraFiles {
				file.Close()
			}
			if held, err := sys.SocketsOf(p.PID); len(held) != strings.Count(layout, "s") {
				t.Errorf("%s: found %v (%v)", layout, held, err)
			}
		}
	})
}

func TestAKillThatComesTooLateIsNeedless(t *testing.T) {
	proctest.Anywhere(t)
	for i := range 40 {
		tree, leaving := tree(t, proc.Default(), sleeper(t).PID), i%2 == 0
		if leaving {
			_ = tree.Signal(proc.TERM)
		}
		killed, _ := tree.Kill()
		awaitLife(t, tree, false, 0)
		if life, _ := tree.Refresh(); life.Exit != nil && (life.Needless == killed) != leaving {
			t.Fatalf("leaving is %v, but %d KILLs end in %+v", leaving, killed, life)
		}
	}
}

func TestAProcessWhoseFirstThreadHasExitedIsAlive(t *testing.T) {
	p := proctest.Start(t, exec.Command(proctest.Need(t, "/usr/bin/python3"), "-c",
		"import ctypes, threading, time; threading.Thread(target=time.sleep, args=[600]).start(); ctypes.CDLL(None).pthread_exit(0)"))
	proctest.Eventually(t, "its first thread has exited", func() bool { return proc.Read(proc.Default(), p.PID).Status().State == 'Z' })
	selects(t, proc.Default(), proc.Selector{Name: "python3"}, p.PID)
	contract(t, func(t *testing.T, sys proc.Backend) {
		if tree(t, sys, p.PID).Main().Exited() {
			t.Error("it counts as exited")
		}
	})
}

func TestPidfiles(t *testing.T) {
	p, sys := sleeper(t), proc.Default()
	pid, path := strconv.Itoa(p.PID), filepath.Join(t.TempDir(), "app.pid")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	refused := func(cause string) {
		t.Helper()
		if _, err := proc.NewTable(sys).Select(proc.Selector{Pidfile: path}); err == nil || fault.IsNoMatch(err) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want a refusal that says %q", err, cause)
		}
	}
	for _, text := range []string{pid, pid + "\r\n", "\ufeff " + pid + " \n/var/lib/data\n5432\n", "\xff\xfe" + strings.Join(strings.Split(pid+"\n", ""), "\x00") + "\x00"} {
		write(text)
		selects(t, sys, proc.Selector{Pidfile: path}, p.PID)
	}
	for text, cause := range map[string]string{" \n": "empty", "abc": "number", pid + " 12": "number", "0": "not the PID", "-1": "not the PID", "99999999999": "number"} {
		write(text)
		refused(cause)
	}
	write(pid)
	if err := os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute)); err != nil {
		t.Fatal(err)
	}
	selects(t, sys, proc.Selector{Pidfile: path})
	selects(t, sys, proc.Selector{Pidfile: path, Name: "sleep"})
	write(pid)
	selects(t, sys, proc.Selector{Pidfile: path, Name: "nginx"})
	if err := os.Chown(path, int(proctest.Nobody(t).Uid), 0); err != nil {
		t.Fatal(err)
	}
	refused("belongs to")
	// After a reboot the number can be anybody's.
	selects(t, sys, proc.Selector{Pidfile: path, Name: "nginx"})
	selects(t, sys, proc.Selector{Pidfile: path, Port: proc.Port{Number: proctest.Port(t)}})
	threads, _ := filepath.Glob("/proc/self/task/*")
	for _, thread := range threads {
		if tid := filepath.Base(thread); tid != strconv.Itoa(os.Getpid()) {
			write(tid)
			selects(t, sys, proc.Selector{Pidfile: path})
		}
	}
}
