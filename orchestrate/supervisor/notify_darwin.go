package supervisor

import (
	"errors"

	"softstop.example/softstop/proc/inside"
)

func maySpeakForOthers() bool { return false }

func notify(string, inside.User, int, string) error { return errors.ErrUnsupported }
