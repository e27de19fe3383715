package logs

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

func nowhere() (Place, error) { return Place{}, fault.NoMatch("gone") }

func open(t *testing.T, place Place, lines int, find func() (Place, error)) (*Reader, []string) {
	t.Helper()
	reader, last, err := Open(t.Context(), place, lines, find)
	proctest.Must(t, err)
	t.Cleanup(reader.Close)
	return reader, last
}

func drain(t *testing.T, reader *Reader) (all []string) {
	t.Helper()
	for {
		lines, more, err := reader.Next(t.Context())
		proctest.Must(t, err)
		all = append(all, lines...)
		if !more {
			return all
		}
	}
}

func written(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "app.log")
	proctest.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestTheTail(t *testing.T) {
	long := strings.Repeat("x", maxLine)
	for _, c := range []struct {
		text  string
		lines int
		want  []string
	}{
		{"", 3, nil},
		{"a\nb\n", 0, nil},
		{"\ufeffa\r\n\r\nsaving...", 5, []string{"a", "", "saving..."}},
		{strings.Repeat("early\n", 100_000) + "b\nc\n", 3, []string{"early", "b", "c"}},
		{"a\n" + long + "cut\nb\xff\n", 2, []string{long + "…", "b\uFFFD"}},
		{strings.Repeat("x", 3*maxBatch), 2, []string{long + "…"}},
	} {
		if _, got := open(t, At(written(t, c.text), nil), c.lines, nowhere); !slices.Equal(got, c.want) {
			t.Errorf("the last %d lines of %.20q are %.40q", c.lines, c.text, got)
		}
	}
}

func TestAnEndlessLineIsHeldInBoundedMemory(t *testing.T) {
	path := written(t, "")
	reader, _ := open(t, At(path, nil), 0, nowhere)
	proctest.Must(t, os.WriteFile(path, []byte(strings.Repeat("x", 4*maxBatch)+"\nnext\n"), 0o600))
	lines := drain(t, reader)
	held := cap(reader.streams[0].(*rotating).opened[0].unfinished)
	if len(lines) != 2 || lines[1] != "next" || held > 2*maxLine {
		t.Errorf("got %.20q, and %d bytes are held", lines, held)
	}
}

// Between two looks there is at most one rotation. What a truncation drops unread, nobody can read.
func TestEveryLineIsReadOnceAndInOrderAcrossRotations(t *testing.T) {
	for seed := range uint64(40) {
		random, path := rand.New(rand.NewPCG(seed, 0)), written(t, "")
		appends := []int{0, os.O_APPEND}[seed%2]
		reopen := func() *os.File {
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|appends, 0o600)
			proctest.Must(t, err)
			t.Cleanup(func() { file.Close() })
			return file
		}
		file := reopen()
		reader, _ := open(t, At(path, nil), 0, nowhere)
		var got, want []string
		write := func() {
			for range random.IntN(30) {
				want = append(want, fmt.Sprint("line ", len(want), strings.Repeat(".", random.IntN(400))))
				fmt.Fprintln(file, want[len(want)-1])
			}
		}
		for range 12 {
			switch random.IntN(4) {
			case 0: // the writer learns of the new file late
				proctest.Must(t, os.Rename(path, path+".1"))
				next := reopen()
				got = append(got, drain(t, reader)...)
				write()
				file = next
			case 1:
				write()
				proctest.Must(t, os.Remove(path))
				file = reopen()
			case 2:
				proctest.Must(t, os.Truncate(path, 0))
			}
			write()
			got = append(got, drain(t, reader)...)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: read %d lines of %d", seed, len(got), len(want))
		}
	}
}

// writer runs a script, which makes the file "pid" once the process to be read has opened its logs.
func writer(t *testing.T, as *syscall.Credential, script string) (dir string, find func() (Place, error)) {
	t.Helper()
	proctest.Anywhere(t)
	cmd := exec.Command("sh", "-c", `stay='echo $$ >pid.new; mv pid.new pid; exec sleep 600'; `+script)
	cmd.Dir, cmd.SysProcAttr = proctest.Dir(t), &syscall.SysProcAttr{Credential: as}
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	proctest.Must(t, err)
	defer null.Close()
	cmd.Stdout, cmd.Stderr = null, null
	proctest.Start(t, cmd)
	var pid int
	proctest.Eventually(t, "it has opened its logs", func() bool {
		text, _ := os.ReadFile(cmd.Dir + "/pid")
		_, err := fmt.Sscan(string(text), &pid)
		return err == nil && proc.Read(proc.Default(), pid).Is("sleep")
	})
	return cmd.Dir, func() (Place, error) {
		table := proc.NewTable(proc.Default())
		return Find(table, []*proc.Process{table.Get(pid)})
	}
}

func TestTheLogIsFoundAmongTheDescriptors(t *testing.T) {
	for script, want := range map[string]string{
		`exec >out 2>&1; echo a; eval "$stay"`:                                                                 "a",
		`exec >out 2>err; echo a; echo b >&2; eval "$stay"`:                                                    "a b",
		`exec >out; echo a; rm out; eval "$stay"`:                                                              "a",
		`sh -c "echo a; $stay" | tee kept`:                                                                     "a",
		`sh -c "echo a; $stay" | sed -u s/a/b/ | cat >kept`:                                                    "b",
		`exec >out 3>>app.log; echo banner; touch -d yesterday out; echo a >&3; eval "$stay"`:                  "a",
		`exec >out 3>>app.log; echo a; echo copy >&3; eval "$stay"`:                                            "a",
		`exec 3>>error.log 4>>access.log; echo a >&3; echo GET >&4; eval "$stay"`:                              "a",
		`exec 3>>app.log 4>>00007.log 5>>data 6<>b.log; for f in 3 4 5 6; do echo $f >&$f; done; eval "$stay"`: "3",
	} {
		t.Run("", func(t *testing.T) {
			_, find := writer(t, nil, script)
			proctest.Eventually(t, script+" has the log "+want, func() bool {
				place, err := find()
				if err != nil {
					return false
				}
				_, lines := open(t, place, 5, find)
				return strings.Join(lines, " ") == want
			})
		})
	}
}

func TestALineIsHeldUntilItsEndOrItsWritersEnd(t *testing.T) {
	dir, find := writer(t, nil, `exec >>out; printf 'a\nb'; eval "$stay"`)
	place, err := find()
	proctest.Must(t, err)
	reader, last := open(t, place, 5, find)
	file, err := os.OpenFile(dir+"/out", os.O_WRONLY|os.O_APPEND, 0)
	proctest.Must(t, err)
	defer file.Close()
	fmt.Fprint(file, "c\nsaving...")
	proctest.Equal(t, "the lines", fmt.Sprint(last, drain(t, reader), drain(t, reader)), "[a b] [bc] []")

	process := place.Files[0].writer
	proctest.Must(t, syscall.Kill(process.PID, syscall.SIGKILL))
	proctest.Eventually(t, "it has gone", func() bool { return !process.Again().Running() })
	proctest.Equal(t, "the last lines", fmt.Sprint(drain(t, reader), drain(t, reader)), "[saving...] []")
}

func TestAProcessWithNoLogSaysWhereItsOutputGoes(t *testing.T) {
	_, find := writer(t, nil, `mkfifo fifo; exec 1<>fifo; eval "$stay"`)
	if _, err := find(); !fault.IsNoMatch(err) || !strings.HasSuffix(err.Error(), "/fifo") {
		t.Errorf("got %v", err)
	}
}

func TestALogWithANewNameEachDayIsFollowed(t *testing.T) {
	_, monday := writer(t, nil, `exec 3>>monday.log; echo a >&3; eval "$stay"`)
	_, tuesday := writer(t, nil, `exec 3>>tuesday.log; echo b >&3; eval "$stay"`)
	place, err := monday()
	proctest.Must(t, err)
	reader, _ := open(t, place, 0, tuesday)
	reader.looked = time.Time{}
	proctest.Equal(t, "the new lines", fmt.Sprint(drain(t, reader)), "[b]")
}

func TestRootReadsWithTheRightsOfTheProcess(t *testing.T) {
	proctest.NeedNamespaces(t)
	nobody, secret := proctest.Nobody(t), filepath.Join(proctest.Dir(t), "secret")
	proctest.Must(t, os.WriteFile(secret, []byte("root's\n"), 0o600))
	dir, find := writer(t, nobody, `mkdir own; exec >own/app.log; echo a; eval "$stay"`)
	place, err := find()
	proctest.Must(t, err)
	reader, lines := open(t, place, 5, find)

	path := dir + "/own/app.log"
	proctest.Must(t, os.Remove(path))
	proctest.Must(t, os.Symlink(secret, path))
	proctest.Equal(t, "the lines", fmt.Sprint(lines, drain(t, reader)), "[a] []")
	for _, main := range []*proc.Process{place.Files[0].writer, nil} {
		if _, lines, err := Open(t.Context(), At(path, main), 5, nowhere); err == nil || !strings.Contains(err.Error(), "may not read") {
			t.Errorf("with the process %v: %q, %v", main, lines, err)
		}
	}
}
