# The servers with a profile that Debian 12 lacks.
conda_forge servers mongos valkey-server mongodb traefik minio-server vault consul

# Python's servers change their titles where this is installed, so it is only unpacked.
if [ ! -d "$tools/setproctitle" ]; then
  after_debian
  unpacked=$(mktemp -d)
  (cd "$unpacked" && apt-get download -qq -o APT::Sandbox::User=root python3-setproctitle && dpkg -x ./*.deb .)
  mv "$unpacked/usr/lib/python3/dist-packages" "$tools/setproctitle"
  rm -r "$unpacked"
fi
