import time


def app(environ, start_response):
    environ["wsgi.input"].read()
    time.sleep(0.04)
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
