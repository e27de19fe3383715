package graceful

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// lateSignals is how long repeated signals stay harmless after the lifecycle, while main returns.
const lateSignals = 5 * time.Second

// signals is the app's hold on the process's signals. A nil one holds none.
type signals chan os.Signal

func handleSignals(a *App) signals {
	s := make(signals, 64)
	for _, sig := range []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR2} {
		// Asking for an ignored signal would undo nohup, and closing the terminal would stop the app.
		if sig == syscall.SIGTERM || !signal.Ignored(sig) {
			signal.Notify(s, sig)
		}
	}
	go func() {
		for sig := range s {
			switch sig {
			case syscall.SIGPIPE:
			case syscall.SIGUSR2:
				a.Drain()
			default:
				a.Stop()
			}
		}
	}()
	return s
}

// surviveBrokenPipe is for `app | tee log`: Ctrl-C ends tee too, and the next log line would end the app in mid-drain.
func (s signals) surviveBrokenPipe() {
	if s != nil {
		signal.Notify(s, syscall.SIGPIPE)
	}
}

// release gives the signals their default action again.
func (s signals) release(after time.Duration) {
	if s != nil {
		time.AfterFunc(after, func() {
			signal.Stop(s)
			close(s)
		})
	}
}
