"""A server with no shutdown code, and a WSGI and an ASGI app. Each request is in the ledger as it begins and ends."""
import asyncio, http.server, os, signal, ssl, sys, threading, time

LEDGER = os.open("ledger", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)


def note(word):
    os.write(LEDGER, word.encode() + b"\n")


def work(path):
    if path in ("/hold", "/large"):
        while not os.path.exists("go"):
            time.sleep(0.005)
    elif path[1:].isdigit():
        time.sleep(int(path[1:]) / 1000)
    return bytes({"/download": 24 << 20, "/large": 1 << 20}.get(path, 0)) + b"done"


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        note("begin")
        self.rfile.read(int(self.headers["Content-Length"]))
        body = work(self.path)
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)
        note("end")

    def log_message(self, *_):
        pass


def wsgi(environ, respond):
    note("begin")
    environ["wsgi.input"].read()
    body = work(environ["PATH_INFO"])
    respond("200 OK", [("Content-Length", str(len(body)))])
    yield body
    note("end")


async def asgi(scope, receive, send):
    if scope["type"] == "http":
        note("begin")
        await asyncio.sleep(int(scope["path"][1:]) / 1000)
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"done"})
        note("end")


if __name__ == "__main__":
    http.server.ThreadingHTTPServer.request_queue_size = 128
    http.server.ThreadingHTTPServer.allow_reuse_port = "reuse" in sys.argv
    server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    if "tls" in sys.argv:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("tls.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    if "linger" in sys.argv:
        # It serves on for a while, as an app does for its balancer's sake, and then finishes its requests.
        Handler.protocol_version, server.daemon_threads = "HTTP/1.0", False
        signal.signal(signal.SIGTERM, lambda *_: threading.Timer(5, server.shutdown).start())
    with server:
        server.serve_forever(0.02)
