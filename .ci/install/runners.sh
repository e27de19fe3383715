[ -x "$tools/runners/bin/nodemon" ] || npm install --silent --global --prefix "$tools/runners" yarn@1.22 pnpm@10 nodemon@3
[ -x "$tools/runners/bin/uv" ] || { conda_forge uv uv uv && ln -s "$tools/uv/bin/uv" "$tools/runners/bin/uv"; }
