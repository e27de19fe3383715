// Command record runs `softstop demo` in a pseudo-terminal, presses its keys, and writes what the screen showed as an
// animated SVG. From the top of the source tree:
//
//	go build && go run ./.dev/record ./softstop > docs/demo.svg
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

const (
	columns, rows = 92, 26
	frameEvery    = 200 * time.Millisecond
	// limit is the most frames, should the demo never show what the script waits for.
	limit = 300
)

// script is what the operator does: wait for a text, look at the screen for some frames, and press keys.
var script = []struct {
	await string
	look  int
	press string
}{
	{"reports:", 8, "*"},
	{"4 marked", 5, "s"},
	{"stop now", 12, "y"},
	{"Ended", 25, "q"},
}

func main() {
	err := errors.New("usage: record PATH-OF-SOFTSTOP")
	if len(os.Args) == 2 {
		err = record(os.Args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "record:", err)
		os.Exit(1)
	}
}

func record(softstop string) error {
	// The path of an evidence file is shown, and should not be that of somebody's home.
	state, err := os.MkdirTemp("", "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(state)
	cmd := exec.Command(softstop, "demo")
	cmd.Env = append(os.Environ(), "TERM=xterm-256color", "NO_COLOR=", "XDG_STATE_HOME="+state)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: columns, Rows: rows})
	if err != nil {
		return err
	}
	defer terminal.Close()
	screen := vt.NewSafeEmulator(columns, rows)
	go func() { _, _ = io.Copy(screen, terminal) }()
	var film film
	for _, line := range script {
		for looked := 0; looked < line.look; {
			time.Sleep(frameEvery)
			film.frames++
			if film.frames > limit {
				return fmt.Errorf("the demo never showed %q", line.await)
			}
			film.shoot(screen)
			if strings.Contains(screen.Render(), line.await) {
				looked++
			}
		}
		if _, err := terminal.WriteString(line.press); err != nil {
			return err
		}
	}
	_ = cmd.Wait()
	_, err = os.Stdout.WriteString(film.svg())
	return err
}
