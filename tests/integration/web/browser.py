"""The example page, served on loopback and opened in a headless browser."""

import functools
import json
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

from tests.integration.environments import ROOT, node_environment, program
from tests.integration.web_runtime import example_packages

PROGRAMS = {
    "chrome": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}


def install_examples(folder):
    """Copy the JavaScript examples into `folder`, each as it is after `npm install`."""
    for name in ("web", "node"):
        ignore = shutil.ignore_patterns("node_modules")
        shutil.copytree(ROOT / "examples" / name, folder / name, ignore=ignore)
        (folder / name / "node_modules").symlink_to(example_packages(name) / "node_modules")
    return folder


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serve(folder):
    """What `python -m http.server` does. Gives the address."""
    handler = functools.partial(QuietHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def launch(kind):
    """Gives `step(name, *parameters)`, which does a step of browser.mjs and reads the page."""
    command = [
        program("node"),
        Path(__file__).with_name("browser.mjs"),
        kind,
        program(*PROGRAMS[kind]),
    ]
    folder = node_environment({"puppeteer-core": "24.43.1"})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, cwd=folder, **pipes) as process:

        def step(*parts):
            print(json.dumps(parts, default=str), file=process.stdin, flush=True)
            line = process.stdout.readline()
            assert line, f"{kind} did not start, or has crashed."
            page = json.loads(line, object_hook=lambda item: SimpleNamespace(**item))
            assert page.error is None, page
            return page

        yield step
