import contextlib
import os
import socket
import subprocess

import psutil
import pytest
import requests

from lms_fer.operations.server import connection_limits
from tests.support.face_images import FACE_JPEG
from tests.support.processes import LMS_FER_EXECUTABLE, DemoServer
from tests.support.waiting import wait_until

REQUEST_HEAD = (
    b"POST /account/login/ HTTP/1.1\r\nHost: localhost\r\n"
    b"Authorization: Bearer %s\r\nContent-Length: %d\r\n\r\n"
)
STREAM_REQUEST = b"GET /api/v1/client/image-permission/ HTTP/1.1\r\nHost: localhost\r\n\r\n"
LAST_CHUNK = b"0\r\n\r\n"


def test_production_defaults_pass_django_deploy_checks(tmp_path):
    env = os.environ | {"LMS_FER_DATA_DIR": str(tmp_path), "LMS_FER_URL": "https://fer.example"}
    del env["DJANGO_ALLOW_ASYNC_UNSAFE"]
    command = [LMS_FER_EXECUTABLE, "check", "--deploy", "--fail-level", "WARNING"]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def measure_server_memory_mb(demo):
    child_processes = psutil.Process(demo.server.process.pid).children()
    return sum(child.memory_info().rss for child in child_processes) / 1e6


def test_incomplete_requests_do_not_block_other_clients(demo_server):
    session_id = demo_server.start_session("learner")
    initial_memory_mb = measure_server_memory_mb(demo_server)
    incomplete_requests = [(1000, b"a")] * 100 + [(10**7, bytes(10**7 - 1))] * 30 + [(10**12, b"a")]
    with contextlib.ExitStack() as exit_stack:
        for index, (content_length, partial_body) in enumerate(incomplete_requests):
            # Every second request is signed in.
            token = demo_server.metadata["tokens"]["other_learner"].encode() if index % 2 else b""
            connection = socket.create_connection(("127.0.0.1", demo_server.port), 30)
            exit_stack.enter_context(connection)
            with contextlib.suppress(ConnectionError):
                connection.sendall(REQUEST_HEAD % (token, content_length) + partial_body)
        assert demo_server.upload_snapshot("learner", session_id, 0).status_code == 202
        large_image = FACE_JPEG + bytes(9 * 10**6)
        assert demo_server.upload_snapshot("learner", session_id, 1, large_image).status_code == 202
        assert requests.get(f"{demo_server.url}/healthz", timeout=30).ok
        # The partial bodies total 300 MB.
        assert measure_server_memory_mb(demo_server) - initial_memory_mb < 200


def read_pending_bytes(connection):
    connection.setblocking(False)
    try:
        return connection.recv(4096)
    except BlockingIOError:
        return b""
    finally:
        connection.settimeout(30)


def read_until(connection, marker):
    content = b""
    while marker not in content:
        chunk = connection.recv(4096)
        assert chunk, f"The connection closed after {content!r}."
        content += chunk
    return content


def test_2500_permission_streams_leave_room_for_uploads_and_all_end_on_policy_change(demo_server):
    connection_limits.raise_open_file_limit()
    session_id = demo_server.start_session("learner")
    with contextlib.ExitStack() as exit_stack:
        connections = []
        for _ in range(2500):
            connection = socket.create_connection(("127.0.0.1", demo_server.port), 30)
            connections.append(exit_stack.enter_context(connection))
            connection.sendall(STREAM_REQUEST)
            assert read_until(connection, b"\r\n").startswith(b"HTTP/1.1 200")
        assert demo_server.upload_snapshot("learner", session_id, 0).status_code == 202
        wait_until(demo_server.get_observations)
        for connection in connections:
            assert LAST_CHUNK not in read_pending_bytes(connection)
        demo_server.set_policy("device")
        for connection in connections:
            read_until(connection, LAST_CHUNK)


@pytest.mark.parametrize(
    ("body", "expected_status", "expected_code"),
    [("[" * 60_000, 400, "parse_error"), (f'["{"a" * 10**6}"]', 413, "body_too_large")],
    ids=["deeply nested", "oversized"],
)
def test_json_over_parser_limits_is_rejected(shared_demo, body, expected_status, expected_code):
    headers = {
        "Authorization": f"Bearer {shared_demo.metadata['tokens']['learner']}",
        "Content-Type": "application/json",
    }
    url = f"{shared_demo.url}/api/v1/sessions/"
    response = requests.post(url, body, headers=headers, timeout=30)
    assert response.status_code == expected_status
    assert response.json()["code"] == expected_code


def test_chunked_or_oversized_body_is_never_read_in_part(shared_demo):
    course_path = f"courses/{shared_demo.metadata['course']}"
    response = requests.post(
        f"{shared_demo.url}/api/v1/{course_path}/consent/",
        iter([b'{"version"', b": 9999}"]),
        headers={
            "Authorization": f"Bearer {shared_demo.metadata['tokens']['new_learner']}",
            "Content-Type": "application/json",
        },
        timeout=30,
    )
    assert response.json()["code"] == "notice_changed"
    gradebook = b"Email,Quiz\n" + b"learner@example.edu,5\n" * 600_000
    for body in (gradebook, iter([gradebook])):
        path = f"{course_path}/early-warning/"
        response = shared_demo.request_api("instructor", "POST", path, data=body)
        assert (response.status_code, response.json()["code"]) == (413, "body_too_large")


def test_fuzzed_api_requests_cause_no_server_error(tmp_path, analyzer):
    with contextlib.ExitStack() as exit_stack:
        demo = DemoServer(tmp_path, exit_stack)
        demo.set_policy("prefer_device")
        course_id = demo.metadata["course"]
        question = demo.request_api(
            "instructor",
            "POST",
            f"courses/{course_id}/questions/",
            json={"kind": "math", "prompt": "?"},
        ).json()
        path_parameters = {
            "course_id": course_id,
            "activity_id": demo.metadata["activity"],
            "question_id": question["id"],
        }
        for role, path_pattern in (
            ("learner", "sessions/.|questions/./?|pairings|client|graphs"),
            ("admin", "courses|polic|question"),
        ):
            path_parameters["session_id"] = f'"{demo.start_session("learner")}"'
            config = "".join(f"{name} = {value}\n" for name, value in path_parameters.items())
            (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{config}")
            result = subprocess.run(
                [
                    *(
                        LMS_FER_EXECUTABLE.with_name("schemathesis"),
                        "run",
                        f"{demo.url}/api/schema/",
                    ),
                    *("--header", f"Authorization: Bearer {demo.metadata['tokens'][role]}"),
                    *("--include-path-regex", path_pattern),
                    *("--exclude-path-regex", r"\.csv|\.xlsx|/end/"),
                    *("--checks", "not_a_server_error", "--phases", "fuzzing"),
                    *("--max-examples", os.environ.get("EXAMPLES", "12"), "--seed", "1"),
                ],
                cwd=tmp_path,
                capture_output=True,
                text=True,
            )
            assert result.returncode == 0, result.stdout
