"""A file server on loopback, which fails as it is told to."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FileServer(ThreadingHTTPServer):
    """Each request uses up one of `faults`: drop, cut, corrupt, stall, or a status code."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset({})

    def reset(self, files):
        self.files, self.faults, self.requests = files, [], []
        self.stalled = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        fault = server.faults.pop(0) if server.faults else None
        if fault == "drop":
            return
        if isinstance(fault, int) or self.path not in server.files:
            self.send_error(fault if isinstance(fault, int) else 404)
            return
        body = server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        if self.path.endswith("/"):
            self.send_header("Content-Type", "text/html")
        self.end_headers()
        half = body[: len(body) // 2]
        self.wfile.write({"cut": half, "stall": half, "corrupt": body[::-1]}.get(fault, body))
        if fault == "stall":
            server.stalled.set()
            self.rfile.read()  # until the client goes away

    def log_message(self, *arguments):
        pass
