"""A small Hugging Face Hub on loopback: the requests that the real client makes, and faults."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

TOKEN = "hf_" + "writer" * 5
READ_TOKEN = "hf_" + "reader" * 5
SIGNATURE = "storage-signature"

_REPO = r"(?P<repo>[^/]+/[^/]+)"
_ROUTES = [
    ("POST", r"/api/repos/create", "create"),
    ("POST", r"/api/validate-yaml", "validate"),
    ("GET", rf"/api/models/{_REPO}(?:/revision/(?P<revision>[^/]+))?", "info"),
    ("GET", rf"/api/models/{_REPO}/tree/(?P<revision>[^/]+)", "tree"),
    ("POST", rf"/api/models/{_REPO}/preupload/(?P<revision>[^/]+)", "preupload"),
    ("POST", rf"/{_REPO}\.git/info/lfs/objects/batch", "batch"),
    ("PUT", r"/storage/(?P<oid>\w+)", "put"),
    ("POST", rf"/api/models/{_REPO}/commit/main", "commit"),
    ("POST", rf"/api/models/{_REPO}/tag/(?P<revision>[^/]+)", "tag"),
    ("DELETE", rf"/api/models/{_REPO}/tag/(?P<revision>[^/]+)", "untag"),
    ("HEAD", rf"/{_REPO}/resolve/(?P<revision>[^/]+)/(?P<name>.+)", "head"),
    ("GET", rf"/{_REPO}/resolve/(?P<revision>[^/]+)/(?P<name>.+)", "get"),
]
WRITES = {"create", "preupload", "batch", "put", "commit", "tag", "untag"}


class Refusal(Exception):
    def __init__(self, status, message, code=None):
        headers = {"X-Error-Message": message} | ({"X-Error-Code": code} if code else {})
        self.reply = status, {"error": message}, headers


def is_large(name):
    return name.endswith((".onnx", ".npz"))


def oid(name, content):
    if is_large(name):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


@dataclass
class Repository:
    private: bool = False
    gated: bool = False
    commits: dict = field(default_factory=dict)
    tags: dict = field(default_factory=dict)

    @property
    def head(self):
        return list(self.commits)[-1]

    @property
    def files(self):
        return self.commits[self.head]

    def commit(self, changes):
        """`None` removes a file."""
        files = (self.files if self.commits else {}) | changes
        name = hashlib.sha1(repr((list(self.commits), files)).encode()).hexdigest()
        self.commits[name] = {path: data for path, data in files.items() if data is not None}
        return name

    def resolve(self, revision):
        commit = self.head if revision in (None, "main") else self.tags.get(revision, revision)
        if commit not in self.commits:
            raise Refusal(404, "No such revision", "RevisionNotFound")
        return commit


@dataclass
class Fault:
    """`action` is a status, a function to call first, or one of these words.

    drop: hang up unasked. lose: act, then hang up. cut: send half the content. corrupt: change a
    byte of it. hang: never answer.
    """

    route: str
    action: object
    times: int
    name: str | None


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.storage, self.faults, self.log = {}, {}, [], []
        self.lock, self.closing = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def create(self, repo, files=None, **options):
        self.repositories[repo] = Repository(**options)
        self.repositories[repo].commit({".gitattributes": b"*.onnx filter=lfs\n", **(files or {})})
        return self.repositories[repo]

    def fail(self, route, action, times=10**6, name=None):
        self.faults.append(Fault(route, action, times, name))

    def take_fault(self, route, name):
        with self.lock:
            for fault in self.faults:
                if fault.route == route and fault.times and fault.name in (None, name):
                    fault.times -= 1
                    return fault.action
        return None


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def respond(self):
        hub, path = self.server, urlsplit(self.path).path
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        for method, pattern, route in _ROUTES:  # noqa: B007 (used after the loop)
            if method == self.command and (match := re.fullmatch(pattern, path)):
                break
        else:
            return self.send(404, {"error": f"No route for {path}"})
        arguments = {key: value and unquote(value) for key, value in match.groupdict().items()}
        hub.log.append((route, arguments.get("name")))
        fault = hub.take_fault(route, arguments.get("name"))
        if fault == "hang":
            hub.closing.wait(60)
        if fault in ("drop", "hang"):
            return None
        if isinstance(fault, int):  # a gateway's page, with a message that repeats the token
            headers = {"Content-Type": "text/html", "X-Error-Message": f"Refused {self.token}"}
            return self.send(fault, b"<html>Error</html>", headers)
        if callable(fault):
            fault()
        try:
            with hub.lock:
                self.authorize(route, arguments)
                reply = getattr(self, f"on_{route}")(**arguments)
        except Refusal as refusal:
            reply = refusal.reply
        return None if fault == "lose" else self.send(*reply, fault=fault)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = respond

    def send(self, status, body, headers=None, fault=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for key, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(key, value)
        self.end_headers()
        middle = len(content) // 2
        if fault == "corrupt":
            content = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
        if self.command != "HEAD":
            self.wfile.write(content[:middle] if fault == "cut" else content)

    def authorize(self, route, arguments):
        known = self.token in (TOKEN, READ_TOKEN)
        if self.token and not known:
            raise Refusal(401, "Invalid credentials in Authorization header")
        if route in WRITES - {"put"} and self.token != TOKEN:
            raise Refusal(403 if known else 401, "This token may not write")
        if "repo" in arguments:
            self.name = arguments.pop("repo")
            self.repo = self.server.repositories.get(self.name)
            if self.repo is None or (self.repo.private and not known):
                raise Refusal(404 if known else 401, "Repository not found", "RepoNotFound")
            if self.repo.gated and not known:
                raise Refusal(401, "Access is restricted", "GatedRepo")

    def on_create(self):
        request = json.loads(self.body)
        name = f"{request['organization']}/{request['name']}"
        exists = name in self.server.repositories
        if not exists:
            self.server.create(name, private=request.get("visibility") == "private")
        return 409 if exists else 200, {"url": f"{self.server.url}/{name}"}

    def on_validate(self):
        metadata = yaml.safe_load(json.loads(self.body)["content"].split("---\n")[1])
        if metadata.get("pipeline_tag") == "no-such-task":
            return 400, {"errors": [{"message": "pipeline_tag is not in the list"}]}
        return 200, {}

    def on_info(self, revision):
        commit = self.repo.resolve(revision)
        return 200, {"id": self.name, "sha": commit, "private": self.repo.private}

    def on_tree(self, revision):
        entries = []
        for name, content in self.repo.commits[self.repo.resolve(revision)].items():
            entry = {"type": "file", "path": name, "size": len(content), "oid": oid(name, content)}
            if is_large(name):
                lfs = {"oid": entry["oid"], "size": len(content), "pointerSize": 130}
                entry |= {"oid": oid("pointer", entry["oid"].encode()), "lfs": lfs}
            entries.append(entry)
        return 200, entries

    def on_preupload(self, revision):
        request, files = json.loads(self.body), self.repo.commits[self.repo.resolve(revision)]
        ignored = (request.get("gitIgnore") or files.get(".gitignore", b"").decode()).splitlines()
        answers = [
            {
                "path": name,
                "uploadMode": "lfs" if is_large(name) else "regular",
                "shouldIgnore": name in ignored,
                "oid": oid(name, files[name]) if name in files else None,
            }
            for name in (file["path"] for file in request["files"])
        ]
        return 200, {"files": answers}

    def on_batch(self):
        objects = json.loads(self.body)["objects"]
        for item in objects:
            if item["oid"] not in self.server.storage:
                address = f"{self.server.url}/storage/{item['oid']}?signature={SIGNATURE}"
                item["actions"] = {"upload": {"href": address}}
        return 200, {"objects": objects}

    def on_put(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            raise Refusal(400, "The content does not match its hash")
        self.server.storage[oid] = self.body
        return 200, {}

    def on_commit(self):
        changes = {}
        for line in map(json.loads, self.body.splitlines()):
            key, value = line["key"], line["value"]
            if key == "header" and value.get("parentCommit", self.repo.head) != self.repo.head:
                raise Refusal(412, "A commit has happened since")
            if key == "file":
                changes[value["path"]] = base64.b64decode(value["content"])
            elif key == "lfsFile":
                changes[value["path"]] = self.server.storage[value["oid"]]
            elif key == "deletedFile":
                if value["path"] not in self.repo.files:
                    raise Refusal(404, "A file with this name doesn't exist", "EntryNotFound")
                changes[value["path"]] = None
        commit = self.repo.commit(changes)
        address = f"{self.server.url}/{self.name}/commit/{commit}"
        return 200, {"commitOid": commit, "commitUrl": address}

    def on_tag(self, revision):
        tag = json.loads(self.body)["tag"]
        if tag in self.repo.tags:
            raise Refusal(409, "The tag exists")
        self.repo.tags[tag] = self.repo.resolve(revision)
        return 200, {}

    def on_untag(self, revision):
        self.repo.resolve(revision)
        del self.repo.tags[revision]
        return 200, {}

    def on_get(self, revision, name):
        commit = self.repo.resolve(revision)
        if (content := self.repo.commits[commit].get(name)) is None:
            raise Refusal(404, "Entry not found", "EntryNotFound")
        return 200, content, {"ETag": f'"{oid(name, content)}"', "X-Repo-Commit": commit}

    on_head = on_get
