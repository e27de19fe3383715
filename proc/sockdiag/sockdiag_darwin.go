package sockdiag

import "errors"

// Conn asks about one network namespace.
type Conn struct{}

// Open fails.
func Open(int) (*Conn, error) { return nil, errors.ErrUnsupported }

// Dump fails.
func (*Conn) Dump(Query, func(Socket)) error { return errors.ErrUnsupported }

// Follow fails.
func (*Conn) Follow(func(Socket)) error { return errors.ErrUnsupported }

// Close does nothing.
func (*Conn) Close() {}
