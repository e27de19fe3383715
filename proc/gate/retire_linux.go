package gate

import "golang.org/x/sys/unix"

const corkOption, unsentRequest = unix.TCP_CORK, unix.SIOCOUTQNSD
