package local

import (
	"slices"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/local/listing"
)

// Links lists the live connections between the host's services and their clients on it.
func (h *Host) Links() []listing.Link { return h.list.Links() }

// neighbours names a row's clients and servers, from the file and from live connections.
func (h *Host) neighbours(row orchestrate.Row) (serves, dependsOn []string) {
	if service := h.serviceIn(row); service != nil {
		dependsOn = slices.Clone(service.DependsOn)
		for _, other := range h.file.Services {
			if slices.Contains(other.DependsOn, service.Name) {
				serves = append(serves, other.Name)
			}
		}
	}
	for _, link := range h.Links() {
		switch row.PID {
		case link.Server.PID:
			serves = append(serves, link.Client.Name)
		case link.Client.PID:
			dependsOn = append(dependsOn, link.Server.Name)
		}
	}
	slices.Sort(serves)
	slices.Sort(dependsOn)
	return slices.Compact(serves), slices.Compact(dependsOn)
}
