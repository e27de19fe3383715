# The servers with a profile that Debian 12 lacks.
conda_forge servers mongos valkey-server mongodb traefik minio-server vault consul
# Python's workers change their titles where this is installed, so it stays out of the system's path.
[ -d "$tools/setproctitle" ] || python3 -m pip install -q --root-user-action ignore --target "$tools/setproctitle" setproctitle
