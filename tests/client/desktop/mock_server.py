"""An HTTP server that sends a list of scripted responses, then accepts every request."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

INTERVAL_SECONDS = 7
ACCEPTED_RESPONSE = {"status": 202, "json": {"interval_seconds": INTERVAL_SECONDS}}


class MockServer(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), MockRequestHandler)
        self.responses = []
        self.analysis_settings = []
        self.accepted_seqs = []
        self.end_bodies = []


class MockRequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.endswith("/end/"):
            self.server.end_bodies.append(json.loads(request_body))
        response = self.server.responses.pop(0) if self.server.responses else ACCEPTED_RESPONSE
        if response is None:
            return
        if response is ACCEPTED_RESPONSE:
            query = parse_qs(urlsplit(self.path).query)
            self.server.accepted_seqs += map(int, query.get("seq", []))
        self.write_response(response)

    def do_GET(self):
        if self.path.endswith("/client/"):
            settings = self.server.analysis_settings
            analysis = settings.pop(0) if settings else "server"
            self.write_response({"status": 200, "json": {"analysis": analysis}})
        elif self.path.endswith("/image-permission/"):
            self.write_response({"status": 204})
        else:
            self.do_POST()

    def write_response(self, response):
        # Unlike send_response, this adds no Date header, so that a case can set its own.
        self.send_response_only(response["status"])
        for name, value in response.get("headers", {}).items():
            self.send_header(name, value)
        self.end_headers()
        body = json.dumps(response["json"]) if "json" in response else response.get("text", "")
        self.wfile.write(body.encode())
