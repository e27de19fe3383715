package profile

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
)

func (f *fitting) uwsgi() {
	set := f.uwsgiOptions()
	if on := set.last("die-on-term"); on != "" && !slices.Contains([]string{"false", "off", "no", "n", "0"}, strings.ToLower(on)) || f.termEndsUwsgi() {
		delete(f.Harmful, proc.TERM)
	}
	action, found := f.uwsgiDrain(set)
	if !found {
		return
	}
	delete(f.Harmful, action.Signal)
	f.Drain = config.StageRules{Actions: []config.Action{action}}
	f.limit(&f.Drain, "worker-reload-mercy", cmp.Or(set.last("worker-reload-mercy"), "60"), time.Second)
}

func (f *fitting) uwsgiDrain(set uwsgiOptions) (config.Action, bool) {
	for _, name := range set["master-fifo"] {
		name = f.abs(name)
		if f.listensAt(name) {
			return config.Action{FIFO: &config.FIFO{Path: name, Text: "q"}}, true
		}
	}
	for _, hook := range set["hook-master-start"] {
		number, ok := strings.CutSuffix(strings.TrimPrefix(hook, "unix_signal:"), " gracefully_kill_them_all")
		if sig, err := config.ParseStageSignal(number); ok && err == nil {
			return config.Action{Signal: sig}, true
		}
	}
	return config.Action{}, false
}

// listensAt reports whether the server has the FIFO open. Of several it uses one, and during an upgrade the newer
// server takes over the path, where a q would stop the wrong one.
func (f *fitting) listensAt(name string) bool {
	var fifo fs.FileInfo
	err := f.p.View().Do(func(root string) (err error) {
		fifo, err = os.Stat(root + name)
		return err
	})
	if err != nil || fifo.Mode().Type() != fs.ModeNamedPipe {
		return false
	}
	open, _ := os.ReadDir(procfs.Path(f.p.PID, "fd"))
	for _, fd := range open {
		if link, _ := procfs.Link(f.p.PID, "fd/"+fd.Name()); path.Base(link) == path.Base(name) {
			if open, err := os.Stat(procfs.Path(f.p.PID, "fd/"+fd.Name())); err == nil && os.SameFile(open, fifo) {
				return true
			}
		}
	}
	return runtime.GOOS != "linux"
}

// termEndsUwsgi tells 2.1 from 2.0 by the help text of die-on-term, so that the target's program is never run.
func (f *fitting) termEndsUwsgi() bool {
	program, _ := f.p.View().ReadFile(f.p.Exe(), maxConfigBytes)
	return bytes.Contains(program, []byte("SIGTERM (no more needed)"))
}

// uwsgiOptions holds every value of each option, in order.
type uwsgiOptions map[string][]string

func (o uwsgiOptions) last(key string) string {
	if values := o[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (f *fitting) uwsgiOptions() uwsgiOptions {
	set := uwsgiOptions{}
	for _, key := range []string{"ini", "master-fifo", "die-on-term", "worker-reload-mercy", "hook-master-start"} {
		if value := f.p.Getenv("UWSGI_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))); value != "" {
			f.uwsgiSet(set, key, value)
		}
	}
	args := words(f.p)
	for i, arg := range args {
		key, value, joined := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		switch {
		case !strings.HasPrefix(arg, "--"):
			if file, _, _ := strings.Cut(arg, ":"); path.Ext(file) == ".ini" && i > 0 && args[i-1] != "--ini" {
				f.uwsgiSet(set, "ini", arg)
			}
		case joined:
			f.uwsgiSet(set, key, value)
		case key == "die-on-term":
			f.uwsgiSet(set, key, "true")
		case i+1 < len(args):
			f.uwsgiSet(set, key, args[i+1])
		}
	}
	return set
}

func (f *fitting) uwsgiSet(set uwsgiOptions, key, value string) {
	set[key] = append(set[key], value)
	if key != "ini" && key != "include" && key != "inherit" {
		return
	}
	name, section, _ := strings.Cut(value, ":")
	text, err := f.read(name)
	// A relative name was opened before the chdir option took effect.
	if began := f.p.Getenv("PWD"); err != nil && path.IsAbs(began) {
		name = f.under(began, name)
		text, _ = f.read(name)
	}
	dir, base := path.Split(f.abs(name))
	magic := strings.NewReplacer("%d", dir, "%p", dir+base, "%s", base, "%n", strings.TrimSuffix(base, path.Ext(base)), "%c", path.Base(dir))
	wanted := false
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		key, value, _ := strings.Cut(line, "=")
		switch {
		case strings.HasPrefix(line, "["):
			wanted = line == "["+cmp.Or(section, "uwsgi")+"]"
		case wanted && line != "" && len(line) <= maxUwsgiValue && line[0] != ';' && line[0] != '#':
			value = fill(magic.Replace(strings.TrimSpace(value)), "$(", f.p.Getenv)
			f.uwsgiSet(set, strings.TrimSpace(key), cmp.Or(fill(value, "%(", set.last), "true"))
		}
	}
}

// maxUwsgiValue keeps placeholders that refer to each other from growing without end.
const maxUwsgiValue = 1024

// fill replaces each placeholder, which is open, a name and ")".
func fill(text, open string, lookup func(string) string) string {
	var out strings.Builder
	for out.Len() <= maxUwsgiValue {
		before, rest, opened := strings.Cut(text, open)
		name, after, closed := strings.Cut(rest, ")")
		if !opened || !closed {
			out.WriteString(text)
			break
		}
		out.WriteString(before + lookup(name))
		text = after
	}
	return out.String()[:min(out.Len(), maxUwsgiValue)]
}
