process: [caddy]
match: '^\S+ (run|reverse-proxy|file-server|respond)(\s|$)'
role: proxy
# INT drains as TERM does, but only a second INT can end that drain: after TERM, caddy reads no other signal.
drain: {signal: INT, timeout: 30s}
terminate: INT
