package launch

const (
	// spareSignal is INFO, which only a terminal sends.
	spareSignal = "29"
	// turnFile is readable by all, and nothing else in softstop opens it: closing it would drop the locks.
	turnFile = "/bin/sh"
)
