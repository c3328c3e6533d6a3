"""A stand-in for W&B's server on loopback: enough for the real client to upload and resume runs."""

import base64
import gzip
import json
import re
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote

KEY, ENTITY = "0123456789" * 4, "team"
AUTHORIZATION = "Basic " + base64.b64encode(f"api:{KEY}".encode()).decode()


@dataclass
class StoredRun:
    fields: dict = field(default_factory=dict)
    lines: dict = field(default_factory=dict)  # by offset, so a line sent again replaces itself
    summary: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    exit_codes: list = field(default_factory=list)

    @property
    def history(self):
        return [json.loads(self.lines[offset]) for offset in sorted(self.lines)]


class WandbServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs, self.artifacts = defaultdict(StoredRun), []
        self.delay = 0.0
        self.refuses = lambda operation: None  # or an HTTP status
        self.requests = Counter()

    def file_stream(self, run, body):
        for name, chunk in body.get("files", {}).items():
            if name == "wandb-history.jsonl":
                run.lines |= dict(enumerate(chunk["content"], chunk["offset"]))
            elif name == "wandb-summary.json":
                run.summary = json.loads(chunk["content"][-1])
        if body.get("complete"):
            run.exit_codes.append(body["exitcode"])
        return {}

    def graphql(self, operation, given):
        project = {"id": "p", "name": "edgenoise", "entity": {"id": "e", "name": ENTITY}}
        match operation:
            case "Viewer":
                return {"viewer": {"id": "u", "entity": ENTITY, "username": "user"}}
            case "ArtifactType":
                return {"project": None}
            case "RunResumeStatus":
                run = self.runs.get(given["name"])
                return {"model": project | {"bucket": run and _resume_status(given["name"], run)}}
            case "UpsertBucket":
                name = given.get("name") or given["id"]
                run = self.runs[name]
                run.fields |= {key: value for key, value in given.items() if value is not None}
                bucket = {"id": name, "name": name, "displayName": run.fields.get("displayName")}
                return {"upsertBucket": {"bucket": bucket | {"project": project}}}
            case "CreateRunFiles":
                files = [
                    {"name": name, "uploadUrl": f"{self.url}/upload/{given['run']}/{name}"}
                    for name in given["files"]
                ]
                return {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": files}}
            case "CreateArtifact":  # as if its files were known already
                self.artifacts.append(given["input"]["artifactCollectionName"])
                artifact = {"id": "a", "state": "COMMITTED", "artifactSequence": {}}
                return {"createArtifact": {"artifact": artifact}}
        return {}


def _resume_status(name, run):
    return {
        "id": name,
        "name": name,
        "config": run.fields.get("config", "{}"),
        "summaryMetrics": json.dumps(run.summary),
        "historyLineCount": len(run.lines),
        "historyTail": json.dumps([json.dumps(row) for row in run.history[-1:]]),
        "eventsLineCount": 0,
        "eventsTail": "[]",
        "logLineCount": 0,
        "wandbConfig": '{"t": 1}',
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self._content()
        body = json.loads(content) if content.startswith(b"{") else {}
        named = re.search(r"(?:query|mutation) (\w+)", body.get("query", ""))
        operation = named[1] if named else self.path.rpartition("/")[2]
        given = body.get("variables") or {}
        self.server.requests[operation] += 1
        if self.headers["Authorization"] != AUTHORIZATION:
            self._answer(401, {"errors": [{"message": "user is not logged in"}]})
        elif operation == "UpsertBucket" and (entity := given.get("entity") or ENTITY) != ENTITY:
            self._answer(404, {"errors": [{"message": f"entity {entity} not found"}]})
        elif status := self.server.refuses(operation):
            self._answer(status, {"error": "refused by the test"})
        elif operation == "file_stream":
            run = self.server.runs[self.path.split("/")[-2]]
            self._answer(200, self.server.file_stream(run, body))
        else:
            self._answer(200, {"data": self.server.graphql(operation, given)})

    def do_PUT(self):
        _, _, run, name = unquote(self.path).split("/", 3)
        content, status = self._content(), self.server.refuses("upload")
        if not status:
            self.server.runs[run].files[name] = content
        self._answer(status or 200, {})

    def _content(self):
        content = b"" if self.headers["Transfer-Encoding"] else self._read("Content-Length")
        while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
            content += self.rfile.read(size + 2)[:-2]
        return gzip.decompress(content) if self.headers["Content-Encoding"] == "gzip" else content

    def _read(self, header):
        return self.rfile.read(int(self.headers[header] or 0))

    def _answer(self, status, body):
        time.sleep(self.server.delay)
        content = json.dumps(body).encode()
        with suppress(ConnectionError):  # the client has given up
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def wandb_server():
    with WandbServer() as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
