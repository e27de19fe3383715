process: [haproxy]
role: proxy
drain: {signal: USR1, timeout: 30s}
terminate: TERM
harmful:
  USR2: reloads the configuration
# A master's other options, and what it leaves in its environment, would have the test take over its workers.
check: |
  unset HAPROXY_MWORKER_REEXEC HAPROXY_MWORKER_WAIT_ONLY HAPROXY_PROCESSES NOTIFY_SOCKET
  keep=
  for arg; do
    shift
    case $keep$arg in
      all*) set -- "$@" "$arg";;
      next*) set -- "$@" "$arg"; keep=;;
      -f|-C|-L) set -- "$@" "$arg"; keep=next;;
      --) set -- "$@" "$arg"; keep=all;;
    esac
  done
  "$0" -c "$@"
