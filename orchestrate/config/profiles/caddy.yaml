process: [caddy]
match: '^\S+ (run|reverse-proxy|file-server|respond)(\s|$)'
role: proxy
drain: {signal: TERM, timeout: 30s}
terminate: QUIT
