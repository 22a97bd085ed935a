"""A local HTTP server that mocks a model provider or a webhook."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        self.server.paths.append(self.path)
        status, body = self.server.respond(request)
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        with suppress(ConnectionError):  # the client may have timed out
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def run_mock_server(respond=lambda request: (200, {})):
    """Yield a server whose replaceable `respond` returns a status and body per request; `requests` logs them."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.respond, server.requests, server.headers, server.paths = respond, [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def build_completion(answer, usage=(200, 50), **choice):
    message = {"role": "assistant", "content": answer if isinstance(answer, str) else json.dumps(answer)}
    counts = {"usage": {"prompt_tokens": usage[0], "completion_tokens": usage[1]}} if usage else {}
    return 200, {"choices": [{"message": message} | choice], **counts}


def get_prompt(request):
    return request["messages"][0]["content"]


def build_consolidation(request, addition="Take care."):
    card = json.loads(get_prompt(request).splitlines()[-1])
    return build_completion(card | {"body": f"{card['body']}\n\n{addition}"})


def format_table(name, /, **values):
    return f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())


def format_model_settings(server, **values):
    """Return a `[model]` table for `server`, priced at $1 per 1,000 tokens."""
    defaults = {"name": "tiny", "base_url": f"{server.url}/v1", "usd_per_million_tokens": [1000, 1000]}
    return format_table("model", **defaults | values)
