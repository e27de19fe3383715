import http.server
import os

import work


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        work.work(work.seconds(self.path))
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")


http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
