package launch

const (
	spareSignal = "39"
	turnFile    = "/proc/filesystems"
)
