process: [php-fpm]
match: '^php-fpm: '
role: app
drain: {signal: QUIT, timeout: 30s}
terminate: TERM
harmful:
  USR2: reloads the configuration
