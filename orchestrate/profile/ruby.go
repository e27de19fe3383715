package profile

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/proc"
)

var ruby = dialect{comments: "#", ends: ";"}

func (f *fitting) unicorn() {
	if name := option(words(f.p), "-c", "--config-file"); name != "" {
		value, _ := f.setting(ruby, name, "timeout")
		f.limit(&f.Drain, "timeout", value, time.Second)
	}
}

// puma limits a stop only in cluster mode, where its master kills the workers. Alone it waits for its requests.
func (f *fitting) puma() {
	const key = "worker_shutdown_timeout"
	isWorker := func(p *proc.Process) bool { return strings.HasPrefix(p.Command(), "puma: cluster worker") }
	if !slices.ContainsFunc(proc.NewTable(proc.Default()).ChildrenOf(f.p), isWorker) {
		return
	}
	var longest time.Duration
	for _, name := range f.pumaFiles() {
		value, _ := f.setting(ruby, name, key)
		limit, err := parseLimit(cmp.Or(value, "30"), time.Second)
		if err != nil {
			f.unknown(key, err)
			return
		}
		longest = max(longest, limit)
	}
	outlast(&f.Drain, longest)
}

// pumaFiles lists the files of which puma has read one. Its title hides an -e, so with no environment in its variables
// that may be the file of any.
func (f *fitting) pumaFiles() []string {
	const common = "config/puma.rb"
	env := cmp.Or(f.p.Getenv("APP_ENV"), f.p.Getenv("RACK_ENV"), f.p.Getenv("RAILS_ENV"))
	if env == "" {
		return append(f.glob("config/puma/*.rb"), common)
	}
	if own := "config/puma/" + env + ".rb"; f.p.View().Exists(f.abs(own)) {
		return []string{own}
	}
	return []string{common}
}

func (f *fitting) sidekiq() {
	const key = "timeout"
	value := option(f.p.Args(), "-t", "--timeout")
	if value == "" {
		name := cmp.Or(option(f.p.Args(), "-C", "--config"), "config/sidekiq.yml")
		value, _ = f.setting(dialect{comments: "#", topLevel: true}, name, key)
	}
	f.limit(&f.Terminate, key, value, time.Second)
}
