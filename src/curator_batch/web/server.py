"""Runs the web server and prints the first sign-in links."""

import ipaddress
import socket

import uvicorn

from curator_batch.errors import CuratorError, LogCallback
from curator_batch.review.auth import tokens
from curator_batch.review.storage.store import open_store
from curator_batch.settings import Settings
from curator_batch.settings.web import Web
from curator_batch.web.app import create_app


def run_server(settings: Settings, web: Web, print_link: LogCallback, log: LogCallback) -> None:
    """Serve with the settings `web` until interrupted. `print_link` receives sign-in links, `log` other messages."""
    # Bind the port and load the certificate first, because a sign-in link is printed only once and must work.
    with _create_listener(web.host, web.port) as listener, open_store(settings) as store:
        config = uvicorn.Config(
            create_app(settings.model_copy(update={"web": web}), store),
            ssl_certfile=web.certificate,
            ssl_keyfile=web.private_key,
            log_level="warning",
            access_log=False,  # a sign-in link holds a token
            server_header=False,
            ws="none",
        )
        try:
            config.load()
        except OSError as error:
            raise CuratorError(f"web.certificate and web.private_key: {error}") from error
        host, port = listener.getsockname()[:2]
        address = web.get_url(port)
        tokens.save_page_url(settings, store, address)
        log(f"The review page is at {address}/ (Ctrl-C stops it).")
        if not ipaddress.ip_address(host).is_loopback and not address.startswith("https"):
            log("warning: tokens will cross the network unencrypted; set web.certificate, or use an HTTPS proxy")
        first_admins = tokens.create_first_admins(store, settings)
        for token, secret in first_admins:
            role = f"admin of {token.company}" if token.company else "admin"
            print_link(f"Sign in as {role}: {address}/sign-in?token={secret}")
        log(f"{'Keep the link: it is shown once. ' if first_admins else ''}For a new link, run `curator token create`.")
        uvicorn.Server(config).run([listener])


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CuratorError(f"cannot listen on {host}, port {port}: {error.strerror}; try --port") from error
    # Connections inherit it. Without it, each answer on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
