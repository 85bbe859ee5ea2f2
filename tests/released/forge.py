"""A stand-in that answers as the release's Gitea last did, and a server that is started on the release's history."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.released.releases import FORGE, REPOSITORY
from tests.sandbox import wait_for
from tests.server import Server

TOKEN = "a-token"
_DUE_LANES = "SELECT name FROM lanes WHERE wanted > done AND failures = 0"
_NEWEST_REQUEST = "SELECT max(id) FROM requests"


@contextmanager
def stand_in(release, checkout):
    """Its `url`, and its `writes`: the method and path of each. git is sent to the checkout in its place."""
    answers, writes = json.loads(release.read("forge.json")), []
    answers.setdefault(f"repos/{REPOSITORY}", {"id": 1, "full_name": REPOSITORY})  # 0.1.0 never asked

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = answers.get(urlsplit(self.path).path.removeprefix("/api/v1/"))
            self.send(404 if answer is None else 200, answer)

        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            writes.append(f"{self.command} {self.path}")
            self.send(200, {})

        do_PATCH = do_DELETE = do_POST

        def send(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as forge:
        forge.url, forge.writes = f"http://127.0.0.1:{forge.server_port}", writes
        redirection = f'[url "{checkout.folder}"]\ninsteadOf = {forge.url}/{REPOSITORY}.git\n'
        forge.variables = {"GIT_CONFIG_GLOBAL": str(checkout.write("../gitconfig", redirection))}
        threading.Thread(target=forge.serve_forever, args=(0.01,)).start()
        try:
            yield forge
        finally:
            forge.shutdown()


@contextmanager
def upgraded_server(release, checkout):
    """It has looked at every lane once, as if every reply were still owed. `forge_writes` is what it sent."""
    checkout.sql("UPDATE lanes SET wanted = wanted + 1, not_before = 0 WHERE name != 'installed'")
    checkout.sql("UPDATE requests SET published = 0 WHERE lane LIKE 'pull/%'")
    newest = checkout.sql(_NEWEST_REQUEST)
    for row in checkout.sql("SELECT detail FROM stage_runs WHERE pipeline = 1"):
        if log := json.loads(row["detail"])["log"]:
            checkout.write(log, "A line of its log\n")
    with stand_in(release, checkout) as forge:
        settings = checkout.local(release.read("server.toml")).replace(FORGE, forge.url)
        home = checkout.write("../server/reprieve.toml", settings).parent
        with Server(home, REPRIEVE_FORGE_TOKEN=TOKEN, REPRIEVE_API_TOKEN=TOKEN, **forge.variables) as server:
            # A bot that has forgotten its work may never come to rest.
            wait_for(lambda: not checkout.sql(_DUE_LANES) or checkout.sql(_NEWEST_REQUEST) != newest)
            server.forge_writes, server.checkout = forge.writes, checkout
            yield server
