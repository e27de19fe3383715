package gate

const corkOption, unsentRequest = 0, 0

func (remote) borrow(func(int) error) error { return errLinuxOnly }
