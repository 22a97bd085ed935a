"""A Prefect client that raises one-line errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient

from curator_batch.errors import CuratorError, TransientError


@contextmanager
def open_prefect_client() -> Iterator[SyncPrefectClient]:
    with get_client(sync_client=True) as client:
        url = client.api_url.copy_with(userinfo=b"")
        try:
            client.hello()
            yield client
        except httpx.TransportError as error:
            raise TransientError(f"the Prefect server at {url} does not answer: {error}") from error
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            advice = "; check PREFECT_API_AUTH_STRING or PREFECT_API_KEY" if status in (401, 403) else ""
            error_type = TransientError if status >= 500 else CuratorError
            response = f"answered {status} to {error.request.url.path}"
            raise error_type(f"the Prefect server at {url} {response}{advice}") from error
