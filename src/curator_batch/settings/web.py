"""`[web]`: the review page and its API."""

from pydantic import Field

from curator_batch.settings.section import Location, Section


class Web(Section):
    host: str = "127.0.0.1"
    """The address to listen on. On any but loopback, use a certificate or an HTTPS proxy."""
    port: int = Field(8377, ge=0, le=65535)
    """The port to listen on; 0 selects a free port."""
    public_url: str | None = Field(None, pattern=r"^https?://[^/\s]+/?$")
    """The address that browsers use, if a proxy is in front of it, such as `https://curator.example.com`."""
    certificate: Location | None = None
    """A PEM file with a certificate chain, to serve HTTPS."""
    private_key: Location | None = None
    """The certificate's key, unless the same file holds it."""
    session_hours: int = Field(12, ge=1, le=24 * 366)
    """The lifetime of a browser session, in hours."""
    max_request_bytes: int = Field(8 << 20, ge=1024)
    """The maximum size of a request body. The default fits a fully escaped file of `max_file_bytes`."""

    def get_url(self, port: int) -> str:
        """Return `public_url`, or the URL of the listener on `port`, without a trailing slash."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}.get(self.host, self.host)
        listener_url = f"{'https' if self.certificate else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
        return (self.public_url or listener_url).rstrip("/")
