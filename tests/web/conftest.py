import os
import re
import shutil
import socket
from contextlib import contextmanager
from threading import Thread
from urllib.parse import urlencode

import pytest
import uvicorn
from fastapi.testclient import TestClient
from playwright.sync_api import sync_playwright

from curator_batch.review.auth import tokens
from curator_batch.review.auth.access import get_operator
from curator_batch.review.storage.store import open_store
from curator_batch.scope import Scope
from curator_batch.web.app import create_app

OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


class Site:
    """The real application on a test's home, with clients for any role."""

    def __init__(self, settings, store):
        self.store, self.app = store, create_app(settings, store)

    def create_token(self, role="admin", scope=None):
        name = f"{role}-{len(tokens.list_tokens(self.store, get_operator()))}"
        return tokens.create_token(self.store, get_operator(), name, role, scope or Scope("acme"))[1]

    def client(self, role="admin", scope=None):
        return TestClient(self.app, headers={"Authorization": f"Bearer {self.create_token(role, scope)}"})

    def sign_in(self, role="admin", scope=None):
        """Return a client with a session cookie for `role`. It has the attribute `csrf_token`."""
        client = TestClient(self.app)
        queue = client.get("/sign-in", params={"token": self.create_token(role, scope)})
        client.csrf_token = re.search(r'name="csrf_token" value="(\w+)"', queue.text)[1]
        return client

    @contextmanager
    def serve(self):
        """Yield the URL of a server in a thread."""
        server = uvicorn.Server(uvicorn.Config(self.app, log_level="warning", timeout_graceful_shutdown=1))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()


@pytest.fixture
def store(curator):
    with open_store(curator.settings) as store:
        yield store


@pytest.fixture
def build_site(curator, store):
    """Return a factory of `Site` instances, to be called after `curator.configure`."""
    return lambda: Site(curator.settings, store)


@pytest.fixture
def site(build_site):
    return build_site()


@pytest.fixture(scope="module")
def chromium(needs):
    names = (os.environ.get("TEST_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    path = needs(next(filter(None, map(shutil.which, names)), None), "Chromium on PATH or in TEST_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def page(chromium):
    """Yield a browser page, and fail the test on any script error or violation of the content security policy."""
    errors = []
    with chromium.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        yield page
    # Refused forms are expected, and so are requests that outlive the server.
    assert [
        error
        for error in errors
        if not re.search("status of (401|409)|net::ERR_(CONNECTION_REFUSED|EMPTY_RESPONSE)", error)
    ] == []


@pytest.fixture
def visit(site, page):
    """Yield a function that opens `path` of `site` in the browser, signed in as `role`."""
    with site.serve() as url:

        def open_page(path="/", role="admin", scope=None):
            token = site.create_token(role, scope)
            page.goto(f"{url}/sign-in?{urlencode({'token': token, 'back': path})}")
            return token

        yield open_page
