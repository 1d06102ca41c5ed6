"""An HTTP proxy that logs its requests, and reaches only ports on loopback."""

import select
import socket
import threading
from base64 import b64encode
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import urlsplit

TIMEOUT = 30.0


class Relay(BaseHTTPRequestHandler):
    server: "Proxy"

    def log_message(self, format: str, *args: object) -> None:
        pass

    def admit(self) -> bool:
        self.server.requests.append(f"{self.command} {self.path}")
        login = self.server.login
        wanted = f"Basic {b64encode(login.encode()).decode()}"
        if login and self.headers["Proxy-Authorization"] != wanted:
            self.send_error(407)
            return False
        return True

    def do_GET(self) -> None:
        if not self.admit():
            return
        del self.headers["Proxy-Authorization"]
        url = urlsplit(self.path)
        with closing(HTTPConnection("127.0.0.1", url.port, timeout=TIMEOUT)) as onward:
            onward.request("GET", url.path, headers=dict(self.headers))
            reply = onward.getresponse()
            self.send_response_only(reply.status)
            for name, text in reply.getheaders():
                self.send_header(name, text)
            self.end_headers()
            self.wfile.write(reply.read())

    def do_CONNECT(self) -> None:
        if not self.admit():
            return
        port = int(self.path.rpartition(":")[2])
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as onward:
            self.send_response(200)
            self.end_headers()
            other = {onward: self.connection, self.connection: onward}
            while ready := select.select(list(other), [], [], TIMEOUT)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                other[ready[0]].sendall(data)


class Proxy(ThreadingHTTPServer):
    """Serves inside a `with` block. `login` is the USER:PASSWORD that it demands, if any."""

    def __init__(self, login: str = "") -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.login = login
        self.address = f"127.0.0.1:{self.server_port}"
        self.requests: list[str] = []  # Such as "GET URL" and "CONNECT HOST:PORT".

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()
