package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/proc/inside"
)

// Go runs no code between a fork and its exec, and a shell would change the environment. So softstop starts itself
// with this argument, reads an order, takes on the service's surroundings and then becomes the service.
const becomeArgument = "--become-the-service"

// arrived is the first thing that the new process reports. Anything after it is why it could not become the service.
const arrived = "+"

var errNeverArrived = errors.New("the command that was to run it has failed")

func init() {
	if len(os.Args) == 2 && os.Args[1] == becomeArgument {
		orders, failure := os.NewFile(3, "orders"), os.NewFile(4, "failure")
		syscall.CloseOnExec(3)
		syscall.CloseOnExec(4)
		fmt.Fprint(failure, arrived)
		var o order
		err := json.NewDecoder(orders).Decode(&o)
		if err == nil {
			err = o.become()
		}
		fmt.Fprint(failure, err)
		os.Exit(127)
	}
}

// order is a process to become.
type order struct {
	// Command is the folder, the program and then its arguments.
	Command, Env exactWords
	// Mark, if set, is one more variable, to which the PID is added.
	Mark string
	// User, Surroundings and Rights are nil to keep softstop's own.
	User         *inside.User
	Surroundings *surroundings
	Rights       *rights
	IgnoreHUP    bool
}

// exactWords keep the bytes that are not UTF-8, which JSON's strings would replace.
type exactWords []string

func (w exactWords) MarshalJSON() ([]byte, error) {
	var raw [][]byte
	for _, word := range w {
		raw = append(raw, []byte(word))
	}
	return json.Marshal(raw)
}

func (w *exactWords) UnmarshalJSON(text []byte) error {
	var raw [][]byte
	err := json.Unmarshal(text, &raw)
	for _, word := range raw {
		*w = append(*w, string(word))
	}
	return err
}

// start returns once the program is running. through is a command that is to run it, or nil.
func (o order) start(through action.Command, stdin, stdout, stderr *os.File) (*exec.Cmd, error) {
	self, err := ownExecutable()
	if err != nil {
		return nil, err
	}
	orders, send, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer send.Close()
	receive, failure, err := os.Pipe()
	if err != nil {
		orders.Close()
		return nil, err
	}
	defer receive.Close()

	argv := append(slices.Clip(through.Argv), self, becomeArgument)
	cmd := exec.Command(argv[0], argv[1:]...)
	// Until it has changed its user, nothing of the service's environment may act on it.
	cmd.Env = append([]string{}, through.Env...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = stdout, stderr, []*os.File{orders, failure}
	if stdin != nil {
		cmd.Stdin = stdin
	}
	err = action.Detach(cmd)
	orders.Close()
	failure.Close()
	if err != nil {
		return nil, err
	}
	_ = json.NewEncoder(send).Encode(o) // if it has not read this, its exit says why
	report, _ := io.ReadAll(receive)
	if string(report) == arrived {
		return cmd, nil
	}
	_ = cmd.Wait()
	if len(report) == 0 {
		return nil, errNeverArrived
	}
	return nil, errors.New(strings.TrimPrefix(string(report), arrived))
}

// become returns only if it fails. What takes root's rights comes before the change of user, and the folder after it.
func (o order) become() error {
	dir, program, args := o.Command[0], o.Command[1], o.Command[2:]
	if o.Mark != "" {
		o.Env = append(o.Env, o.Mark+strconv.Itoa(os.Getpid()))
	}
	if o.IgnoreHUP {
		signal.Ignore(syscall.SIGHUP)
	}
	if o.Surroundings != nil {
		o.Surroundings.take()
	}
	if o.Rights != nil {
		if err := o.Rights.take(); err != nil {
			return fmt.Errorf("cannot give up the rights that the old process lacked: %w", err)
		}
	}
	if o.User != nil {
		if err := changeUser(*o.User); err != nil {
			return fmt.Errorf("cannot become user %d: %w", o.User.UID, err)
		}
	}
	if err := syscall.Chdir(dir); err != nil {
		return fmt.Errorf("cannot enter %s: %w", dir, err)
	}
	return fmt.Errorf("cannot run %s: %w", program, syscall.Exec(program, args, o.Env))
}

func changeUser(u inside.User) error {
	own, _ := syscall.Getgroups()
	// A user namespace may forbid the call even where it changes nothing.
	if !slices.Equal(own, u.Groups) {
		if err := syscall.Setgroups(u.Groups); err != nil {
			return err
		}
	}
	if err := syscall.Setgid(u.GID); err != nil {
		return err
	}
	return syscall.Setuid(u.UID)
}

func without(env []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}
