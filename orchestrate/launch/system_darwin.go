package launch

const (
	// spareSignal is INFO, which only a terminal sends.
	spareSignal = "29"
	turnFile    = "/bin/sh"
)
