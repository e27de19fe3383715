[ -x "$tools/npm/bin/pm2" ] || npm install --silent --global --prefix "$tools/npm" pm2@7.0.4
