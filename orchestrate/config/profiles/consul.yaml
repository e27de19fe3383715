process: [consul]
match: '^\S+ agent(\s|$)'
# At TERM a client leaves the cluster, and a server keeps its place in the quorum and exits 1.
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
ok_exit: 1
harmful:
  QUIT: ends it at once with a stack dump
