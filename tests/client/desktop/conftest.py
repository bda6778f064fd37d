import threading

import pytest

from lms_fer_client.api import ApiClient
from tests.client.desktop.mock_server import MockServer


@pytest.fixture
def mock_server():
    with MockServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def desktop_api_client(mock_server):
    return ApiClient(f"http://127.0.0.1:{mock_server.server_port}")
