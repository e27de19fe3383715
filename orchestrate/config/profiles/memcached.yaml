process: [memcached]
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
