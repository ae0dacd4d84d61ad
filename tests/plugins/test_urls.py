"""Plugins from an HTTPS server of the test's own."""

import functools
import hashlib
import os
import ssl
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import trustme

from support.binary import ROOT, roundpen

BUILT = ROOT / "plugins/built"
DIGEST = hashlib.sha256((BUILT / "reverse-text.wasm").read_bytes()).hexdigest()


@pytest.fixture
def server():
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    server = HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=BUILT))
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url, server.authority = f"https://127.0.0.1:{server.server_port}", authority
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def check(server, tmp_path):
    def check(url, status=0, trusted=None):
        (trusted or server.authority).cert_pem.write_to_path(tmp_path / "ca.pem")
        own = {
            "SSL_CERT_FILE": tmp_path / "ca.pem",
            "ROUNDPEN_CACHE": tmp_path / "cache",
            "NO_PROXY": "127.0.0.1",
        }
        return roundpen("plugin", "check", url, status=status, env=os.environ | own)

    return check


def test_a_plugin_is_downloaded_once(server, check):
    url = f"{server.url}/reverse-text.wasm#sha256={DIGEST.upper()}"
    assert "downloading" in check(url).stderr
    server.shutdown()
    done = check(url)
    assert "downloading" not in done.stderr
    assert DIGEST in done.stdout


def test_a_run_file_gives_the_digest_beside_the_url(server, episode, tmp_path, monkeypatch):
    server.authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for key, value in [
        ("SSL_CERT_FILE", tmp_path / "ca.pem"),
        ("ROUNDPEN_CACHE", tmp_path),
        ("NO_PROXY", "127.0.0.1"),
    ]:
        monkeypatch.setenv(key, str(value))
    assert episode(f"{server.url}/reverse-text.wasm", "a", sha256=DIGEST)["env"] == "reverse-text"


def test_a_download_that_is_cut_is_tried_again(server, check, monkeypatch):
    def cut(self, source, to):
        monkeypatch.undo()
        to.write(source.read(1000))

    monkeypatch.setattr(SimpleHTTPRequestHandler, "copyfile", cut)
    assert "trying again" in check(f"{server.url}/reverse-text.wasm#sha256={DIGEST}").stderr


def test_what_cannot_be_trusted_is_refused(server, check):
    assert "refused" in check(f"{server.url}/prompt.wasm?key=secret#sha256={DIGEST}", 2).stderr
    assert "needs a digest" in check(f"{server.url}/prompt.wasm", 2).stderr
    assert "HTTPS" in check(f"{server.url.replace('https', 'http')}/a.wasm#sha256={DIGEST}", 2).stderr
    missing = check(f"{server.url}/absent.wasm?key=secret#sha256={DIGEST}", 2).stderr
    assert "404" in missing
    assert "secret" not in missing
    assert "certificate" in check(f"{server.url}/reverse-text.wasm#sha256={DIGEST}", 1, trustme.CA()).stderr
