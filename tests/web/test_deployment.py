"""The page as a team runs it: on PostgreSQL, and behind an HTTPS proxy."""

import shutil
import ssl
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from curator_batch.review.storage.store import open_store
from tests.logs import mistaken_run
from tests.review.builders import add_draft, list_exported
from tests.web.conftest import Site


class ProxyHandler(BaseHTTPRequestHandler):
    """Forwards with the upstream's `Host` header and no `X-Forwarded-*`, as nginx does by default."""

    def forward_request(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
        with closing(HTTPConnection(self.server.upstream)) as connection:
            connection.request(self.command, self.path, body, headers)
            response = connection.getresponse()
            self.send_response_only(response.status)
            for header in response.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(response.read())

    do_GET = do_POST = forward_request


@pytest.fixture
def proxy(needs, tmp_path):
    openssl, pem = needs(shutil.which("openssl"), "openssl"), tmp_path / "proxy.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -days 1"
    subprocess.run([openssl, *options.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with ThreadingHTTPServer(("127.0.0.1", 0), ProxyHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def test_sign_in_approve_and_sign_out_behind_a_proxy(curator, store, build_site, proxy, page):
    public_url = f"https://127.0.0.1:{proxy.server_port}"
    curator.configure(f'[web]\npublic_url = "{public_url}"')
    add_draft(store, "a")
    link = curator("token", "create", "lead", "--role", "admin").stderr.split()[-1]
    with build_site().serve() as url:
        proxy.upstream = url.removeprefix("http://")
        page.goto(link)
        assert page.url == f"{public_url}/"
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        page.get_by_role("button", name="Approve a").click()
        expect(page.get_by_role("status")).to_contain_text("Approved")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert list_exported(store) == ["Check the date first."]


def test_search_evidence_edit_undo_and_the_overview_on_postgresql(curator, postgres_url, monkeypatch, page):
    monkeypatch.setenv("CURATOR_REVIEW_URL", postgres_url)
    curator.sweep([mistaken_run(index) for index in range(3)])
    with open_store(curator.settings) as store, (site := Site(curator.settings, store)).serve() as url:
        page.goto(f"{url}/sign-in?token={site.create_token()}")
        page.get_by_label("Search").fill("invalid format")
        page.keyboard.press("Enter")
        page.wait_for_url("**search=invalid*")
        page.get_by_role("link", name="book_slot").click()
        expect(page.locator(".occurrence")).to_have_count(3)
        expect(page.locator(".occurrence del").first).to_be_visible()
        page.get_by_role("button", name="Edit e").click()
        page.get_by_label("Text").fill("Write the year first.")
        page.get_by_role("button", name="Save and approve").click()
        expect(page.get_by_role("status")).to_contain_text("Edited and approved")
        assert list_exported(store) == ["Write the year first."]
        page.get_by_role("button", name="Undo u").click()
        expect(page.get_by_role("status")).to_contain_text("Undone")
        page.get_by_role("link", name="Overview").click()
        expect(page.locator(".night")).to_contain_text("read everything")
        assert list_exported(store) == []
    assert not curator.settings.home_paths.review_store.exists()
