"""Headless Chromium, driven over its debugging pipes, and a server for it on this machine."""

import contextlib
import functools
import http.server
import json
import os
import shutil
import subprocess
import threading

from hosts import PROGRAMS, new_folder
from javascript import as_program, from_json

ISOLATION = {"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp"}
FLAGS = [
    *("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-extensions", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *("--window-size=1100,800", "--remote-debugging-pipe"),
]


@contextlib.contextmanager
def serving(folder, headers):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def end_headers(self):
            for name, text in headers.items():
                self.send_header(name, text)
            super().end_headers()

        def log_message(self, *_):
            pass

    shutil.copy(PROGRAMS / "tensors.mjs", folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


class Browser:
    """With one page."""

    def __init__(self):
        # It reads commands from descriptor 3, and answers on 4.
        line = ["sh", "-c", 'exec timeout 600 chromium "$@" 3<&0 4>&1 >&2', "sh"]
        home = new_folder()
        self._process = subprocess.Popen(
            [*line, *FLAGS, f"--user-data-dir={home}", "about:blank"],
            env=os.environ | {"XDG_CONFIG_HOME": str(home)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._unread, self._session = b"", {}
        page = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **page, flatten=True)

    def _next_answer(self):
        while True:
            while b"\0" not in self._unread:
                more = self._process.stdout.read1()
                assert more, "Chromium has ended"
                self._unread += more
            text, self._unread = self._unread.split(b"\0", 1)
            if "id" in (message := json.loads(text)):
                return message

    def _send(self, method, **parameters):
        self._process.stdin.write(
            json.dumps({"id": 1, "method": method, "params": parameters, **self._session}).encode()
        )
        self._process.stdin.write(b"\0")
        self._process.stdin.flush()

    def call(self, method, **parameters):
        self._send(method, **parameters)
        answer = self._next_answer()
        assert "error" not in answer, answer
        return answer["result"]

    def open(self, address):
        self.call("Page.navigate", url=address)  # which answers once the new document is in place
        self.evaluate("document.readyState === 'complete' || new Promise((done) => addEventListener('load', done))")

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def run(self, script, body, **given):
        """As `javascript.in_node`, in the open page."""
        return from_json(self.evaluate(as_program(body, given, script, "/tensors.mjs")))

    def close(self):
        self._session = {}
        self._send("Browser.close")
        self._process.communicate()
