package action

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

// PressPowerButton asks the guest of a qemu process to shut down.
func PressPowerButton(ctx context.Context, qemu *proc.Process, monitor config.Monitor) error {
	conn, peer, err := qemu.View().Dial(monitor.Path)
	if err != nil {
		return err
	}
	defer conn.Close()
	if peer != qemu.PID {
		return errors.New("another process listens on " + monitor.Path)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))

	// qemu drops what it has yet to read when its client hangs up, so each text ends in something with an answer.
	text, answer := "system_powerdown\ninfo status\n", "VM status"
	if monitor.QMP {
		text, answer = `{"execute": "qmp_capabilities"} {"execute": "system_powerdown"}`+"\n", `"POWERDOWN"`
	}
	if _, err := io.WriteString(conn, text); err != nil {
		return err
	}
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if strings.Contains(lines.Text(), answer) {
			return nil
		}
	}
	return errors.New("its monitor does not answer, which takes one client at a time")
}
