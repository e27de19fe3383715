process: [php-fpm]
match: '^php-fpm: '
role: app
drain: {signal: QUIT, timeout: 30s}
terminate: TERM
harmful:
  USR2: reloads the configuration
# -R lets the test pass for a pool that runs as root, since the title does not say whether that was allowed.
check: '"$0" "$@" -R -t'
