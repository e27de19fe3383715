package launch

const (
	spareSignal = "39"
	// turnFile is readable by all, and nothing else in softstop opens it: closing it would drop the locks.
	turnFile = "/proc/filesystems"
)
