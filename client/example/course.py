"""An example course site with three pages that embed lms-fer. See docs/embedding.md.

python course.py http://127.0.0.1:8000 SECRET
"""

import sys
import time
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt

PAGE_TEMPLATE = """<!doctype html><meta charset="utf-8"><title>Page {page_number}</title>
<h1>Page {page_number}</h1>
<p><a href="/1">Page 1</a> <a href="/2">Page 2</a> <a href="/3">Page 3</a>
<p><label>Seconds into the video <input type="number" oninput="lmsFer.setPosition(+value)"></label>
<p><button onclick="lmsFer.stop()">Finish the lesson</button>
<script src="{service_url}/static/embed.js" data-token="{token}"></script>
"""


def create_server(service_url: str, secret: str, port: int = 8001) -> ThreadingHTTPServer:
    class CourseHandler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            page_number = {"/2": 2, "/3": 3}.get(self.path, 1)
            claims = {
                "iss": f"http://localhost:{port}",
                "aud": "lms-fer",
                "exp": int(time.time()) + 600,
                "sub": "1",  # In production, the id of the authenticated user.
                "name": "Example learner",
                "course": "example",
                "course_title": "Example course",
                "activity": f"page-{page_number}",
                "activity_title": f"Page {page_number}",
            }
            html = PAGE_TEMPLATE.format(
                page_number=page_number,
                service_url=escape(service_url),
                token=jwt.encode(claims, jwt.Key.load(secret, "HS256"), "HS256"),
            )
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(html.encode())

    return ThreadingHTTPServer(("127.0.0.1", port), CourseHandler)


if __name__ == "__main__":
    print("Open http://localhost:8001/")
    create_server(sys.argv[1], sys.argv[2]).serve_forever()
