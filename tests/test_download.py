"""Downloads, against a server of our own on loopback."""

import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pooch
import pytest

import fastcosmo as fc
from fastcosmo.cli.main import main
from fastcosmo.datasets import store

NAME = "lusso2020/table3.dat"
CONTENT = b"  Q 1".ljust(28) + b"45.9 -0.38  3.235  -27.0054  0.0373  -31.3776  0.0386  1  1.875  0.119  46.42  0.308\n"
CONTENT = b"".join(CONTENT.replace(b"3.235", z) for z in (b"3.235", b"2.235", b"1.235"))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path == "/absent":
            self.send_error(404)
            return
        if self.path == "/flaky":
            failures = self.server.requests.count("/flaky")
            if failures == 1:
                self.send_error(503)
                return
            self.path = "/cut" if failures == 2 else "/good"
        self.send_response(200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write({"/good": CONTENT, "/other": CONTENT.replace(b"3", b"4"), "/cut": CONTENT[:50]}[self.path])

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Empties the data folder and replaces every source. `serve("dead", "good")` sets the addresses of the one left."""
    monkeypatch.setenv("FASTCOSMO_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(store, "SOURCES", {})
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # Between retries.
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))  # Ours, and not listening.
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def addresses(*paths):
            ports = [dead.getsockname()[1] if path == "dead" else server.server_port for path in paths]
            urls = tuple(f"http://127.0.0.1:{port}/{path}" for port, path in zip(ports, paths, strict=True))
            store.SOURCES[NAME] = store.Source(hashlib.sha256(CONTENT).hexdigest(), urls)
            return server.requests

        yield addresses
        server.shutdown()


def test_downloads_once_and_silently(serve, capfd, monkeypatch):
    logged = []
    monkeypatch.setattr(pooch.get_logger(), "handle", logged.append)
    requests = serve("good")
    assert list(fc.datasets.lusso2020().z) == list(fc.datasets.lusso2020().z) == [3.235, 2.235, 1.235]
    assert (requests, logged, capfd.readouterr()) == (["/good"], [], ("", ""))


def test_a_failed_download_is_tried_again(serve, capfd):
    requests = serve("flaky")
    assert store.fetch(NAME).read_bytes() == CONTENT
    assert (requests, capfd.readouterr()) == (["/flaky"] * 3, ("", ""))
    assert not pooch.get_logger().disabled


@pytest.mark.parametrize("first", ["dead", "absent", "other", "cut"])
def test_a_failed_address_gives_way_to_the_next(serve, first):
    serve(first, "good")
    path = store.fetch(NAME)
    assert path.read_bytes() == CONTENT and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("address", "reason"),
    [("dead", "no connection"), ("absent", "404"), ("other", "wrong checksum"), ("cut", "was cut")],
)
def test_failure_says_what_to_get_and_where_to_put_it(serve, address, reason):
    serve(address)
    with pytest.raises(fc.InputError, match=reason) as caught:
        fc.datasets.lusso2020()
    path, message = store.folder() / NAME, str(caught.value)
    assert store.SOURCES[NAME].urls[0] in message and str(path) in message and "\n" not in message
    assert not list(path.parent.iterdir())


def test_a_different_file_is_neither_used_nor_replaced(serve):
    requests = serve("good")
    path = store.folder() / NAME
    path.parent.mkdir(parents=True)
    path.write_bytes(CONTENT[:-1])
    with pytest.raises(fc.InputError, match=r"table3\.dat is damaged"):
        fc.datasets.lusso2020()
    assert path.read_bytes() == CONTENT[:-1] and not requests


def test_a_folder_that_cannot_be_written(serve):
    serve("good")
    store.folder().write_text("a file in the folder's place")
    with pytest.raises(fc.InputError, match="cannot write there"):
        store.fetch(NAME)


def test_the_cache_is_the_default(serve, monkeypatch, tmp_path):
    serve("good")
    monkeypatch.delenv("FASTCOSMO_DATA")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache" / name)
    assert store.fetch(NAME) == tmp_path / "cache/fastcosmo" / NAME


def test_the_command(serve, capsys):
    serve("good")
    for options, status in (["--list"], "missing"), ([], "downloaded"), ([], "present"):
        assert not main(["data", "--json", *options])
        assert json.loads(capsys.readouterr().out)["files"][NAME]["status"] == status
