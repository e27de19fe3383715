process: [nginx, nginx-debug, openresty]
match: '^nginx: '
role: proxy
drain: {signal: QUIT, timeout: 30s}
terminate: TERM
harmful:
  USR2: starts a second master
  HUP: reloads the configuration
check: '"$0" "$@" -t -q'
