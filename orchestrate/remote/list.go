package remote

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"softstop.example/softstop/orchestrate"
)

// lists remembers each host's last listing, so that one which has not changed does not cross its link again.
type lists struct {
	mu        sync.Mutex
	selection orchestrate.Selection
	version   uint64
	last      map[string]listed
}

type listed struct {
	name string
	// from tells a new link from the old, whose versions mean nothing to it.
	from orchestrate.Host
	down bool
	orchestrate.Listing
}

// down says why a host that is being tried again, or has just failed, cannot be asked now.
func down(host orchestrate.Host) error {
	l, far := host.(*link)
	if !far {
		return nil
	}
	if l.ctx.Err() != nil {
		return context.Cause(l.ctx)
	}
	select {
	case <-l.ready:
		return nil
	default:
		return l.lost
	}
}

// List shows a lost host as one row that says so, and goes on listing the others.
func (f *Fleet) List(ctx context.Context, selection orchestrate.Selection, since uint64) (orchestrate.Listing, error) {
	c := &f.lists
	c.mu.Lock()
	defer c.mu.Unlock()
	if !reflect.DeepEqual(selection, c.selection) || c.last == nil {
		c.selection, c.last = selection, map[string]listed{}
	}
	answers, err := ask(f, selection, func(name string, host orchestrate.Host, share orchestrate.Selection) (listed, error) {
		last := c.last[name]
		if last.from != host || last.down {
			last = listed{name: name, from: host}
		}
		var listing orchestrate.Listing
		var err error
		if down(host) == nil {
			listing, err = host.List(ctx, share, last.Version)
		}
		if why := down(host); why != nil {
			row := orchestrate.Row{Ref: orchestrate.Ref{Host: name}, Name: "(no link)", InFile: true, Command: why.Error(), Protected: why.Error()}
			return listed{name, host, true, orchestrate.Listing{Rows: []orchestrate.Row{row}}}, nil
		}
		if listing.Rows == nil && listing.Version == last.Version {
			listing.Rows = last.Rows
		} else {
			// A host reads the whole file, and would list the services of the others as not running.
			listing.Rows = slices.DeleteFunc(slices.Clone(listing.Rows), func(row orchestrate.Row) bool {
				service := f.file.Service(row.Service)
				return row.PID == 0 && service != nil && !slices.Contains(f.hostsOf(service), name)
			})
		}
		last.Listing = listing
		return last, err
	})
	if err != nil {
		return orchestrate.Listing{}, err
	}
	all := orchestrate.Listing{}
	for _, now := range answers {
		last := c.last[now.name]
		if last.from != now.from || last.down != now.down || last.Version != now.Version {
			c.version++
		}
		c.last[now.name] = now
		all.Partial = all.Partial || now.Partial
		all.Loads = append(all.Loads, now.Loads...)
	}
	all.Version = c.version
	if since != all.Version {
		all.Rows = []orchestrate.Row{}
		for _, now := range answers {
			all.Rows = append(all.Rows, now.Rows...)
		}
	}
	return all, nil
}
