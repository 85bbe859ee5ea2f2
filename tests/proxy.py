"""An HTTP proxy on loopback, to put faults between a client and a real server."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

_OF_ONE_HOP = ("host", "connection", "content-length", "transfer-encoding")


@contextmanager
def proxy(target, decide):
    """`decide` gets the method, the path and a way to forward the request, and returns the answer. Yields its URL."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: value for name, value in self.headers.items() if name.lower() not in _OF_ONE_HOP}

            def forward():
                return client.request(self.command, target + self.path, content=body, headers=headers)

            try:
                response = decide(self.command, self.path.partition("?")[0], forward)
            except httpx.HTTPError:
                response = httpx.Response(502)
            with suppress(OSError):  # the client was killed
                self.send_response(response.status_code)
                for name, value in response.headers.items():
                    if name not in (*_OF_ONE_HOP, "content-encoding"):
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(response.content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, *_):
            pass

    with httpx.Client(timeout=60) as client, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
