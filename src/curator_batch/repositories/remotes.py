"""Normalizes Git remote URLs to `host/owner/name`."""

import re

from curator_batch.keys import hash_key

_URL = re.compile(
    r"(?:[a-z+]{3,9}://(?:[^/\s]*@)?(?P<host>[^/:\s]+)(?::\d*)?/|(?:[^/:@\s]+@)?(?P<scp_host>[^/:\s]{2,}):(?!//)/?)"
    r"(?P<path>[^\s?#]+)",
    re.I,
)
# People with several accounts on one service define SSH host aliases such as `github.com-work` or `github-work`.
_HOST_ALIAS = re.compile(r"(?:ssh\.|www\.)?(github|gitlab)(?:\.com)?(?:[-_][\w-]+)?")
_MAX_URL_LENGTH = 500


def normalize_remote(url: str | None) -> str | None:
    """Return `url` without scheme, credentials, port and `.git`, or None if it is a local path or not a URL."""
    if not url or len(url) > _MAX_URL_LENGTH or not (match := _URL.fullmatch(url.strip())):
        return None
    host = (match["host"] or match["scp_host"]).lower()
    if alias := _HOST_ALIAS.fullmatch(host):
        host = f"{alias[1]}.com"
    path = match["path"].strip("/").removesuffix(".git")
    return f"{host}/{path}" if path else None


def hash_remote(remote: str) -> int:
    """Return a case-insensitive hash of `remote`, since hosting services ignore case."""
    return hash_key("remote", remote.casefold())
