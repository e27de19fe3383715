# PID 1 of new namespaces: hides the machine from systemd, starts the tests ("$@") and becomes systemd.
set -eu
[ $$ = 1 ]
mount --make-rprivate /
mount -t proc proc /proc
mount -o bind,ro /proc/sys /proc/sys
mount -t sysfs -o ro sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup

mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /run/dev/pts /run/dev/shm /run/systemd/system /run/systemd/user /run/none
for device in null zero full random urandom tty; do cp -a "/dev/$device" /run/dev; done
ln -s pts/ptmx /run/dev/ptmx
ln -s /proc/self/fd /run/dev/fd
mount --bind /run/dev /dev
mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts

for folder in /var/log /var/lib/systemd /var/lib/containers /etc/systemd /etc/containers; do
	if [ -d $folder ]; then mount -t tmpfs -o mode=755 tmpfs $folder; fi
done
systemd-id128 new >/run/machine-id
mount --bind /run/machine-id /etc/machine-id
for folder in "${TMPDIR:-/tmp}" "$(go env GOCACHE)"; do mount --rbind "$folder" "$folder"; done
mount -o remount,bind,ro /
cp "$SOFTSTOP_TEST_SYSTEMD"/* /run/systemd/system

echo begun >&3
"$@" &
exec setpriv --bounding-set -sys_module,-sys_time,-sys_boot,-syslog,-audit_control,-audit_read \
	env -i container=softstop-test SYSTEMD_GENERATOR_PATH=/run/none SYSTEMD_UNIT_PATH=/run/systemd/transient:/run/systemd/system \
	/lib/systemd/systemd --unit=tests.target </dev/null >/dev/null 2>&1 3>&-
