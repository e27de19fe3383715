package supervisortest

import "errors"

func boot() (int, error) { return 0, errors.New("macOS has no systemd") }
