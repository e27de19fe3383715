package launch

import (
	"errors"
	"os"
)

const (
	// spareSignal is INFO, which only a terminal sends.
	spareSignal = "29"
	turnFile    = "/bin/sh"
)

func ownExecutable() (string, error) { return os.Executable() }

// Nothing of another process can be read here, so there is nothing to take on.

func (*surroundings) take() {}

func (*rights) take() error { return errors.ErrUnsupported }
