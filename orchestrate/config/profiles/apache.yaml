process: [apache2, httpd, httpd-prefork, httpd-worker, httpd-event, httpd.worker, httpd.event]
role: proxy
drain: {signal: WINCH, timeout: 30s}
terminate: TERM
harmful:
  USR2: ends the parent and leaves its workers running
  USR1: restarts the workers
  HUP: restarts the workers and cuts their requests
check: '"$0" "$@" -t'
