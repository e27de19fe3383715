process: [caddy]
match: '^\S+ (run|reverse-proxy|file-server|respond)(\s|$)'
role: proxy
# INT drains as TERM does, but only a second INT can end that drain: after TERM, caddy reads no other signal.
drain: {signal: INT, timeout: 30s}
terminate: INT
# validate takes only some of the options of run. The other commands have no configuration, and nor has --resume.
check: |
  case $1 in run|start) shift;; *) exit 0;; esac
  config= adapter=
  while [ $# -gt 0 ]; do
    case $1 in
      -c|-config|--config) config=$2;;
      -config=*|--config=*) config=${1#*=};;
      -a|-adapter|--adapter) adapter=$2;;
      -adapter=*|--adapter=*) adapter=${1#*=};;
      -r|-resume|--resume|-envfile*|--envfile*) exit 0;;
    esac
    shift
  done
  [ -n "$config" ] || [ -f Caddyfile ] || exit 0
  "$0" validate --config "${config:-Caddyfile}" ${adapter:+--adapter "$adapter"}
