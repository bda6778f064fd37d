"""The HTTP requests that send a delivery's stored body by webhook or xAPI."""

import base64
import hmac
import json

from django.utils import timezone
from requests.auth import HTTPBasicAuth

from lms_fer.http_client import AllowlistSession
from lms_fer.lms.models import Delivery, Endpoint
from lms_fer.lms.services.delivery import payloads


def send_body(http_session: AllowlistSession, delivery: Delivery) -> None:
    """Send `delivery.body`. Raise requests.RequestException unless the receiver accepts it."""
    if delivery.endpoint.kind == Endpoint.Kind.WEBHOOK:
        post_webhook(http_session, delivery)
        return
    actor = json.loads(delivery.body)["actor"]
    for replaced_id in delivery.replaced_ids:
        statement = payloads.build_voiding_statement(replaced_id, actor)
        put_statement(http_session, delivery.endpoint, statement["id"], json.dumps(statement))
    put_statement(http_session, delivery.endpoint, str(delivery.pk), delivery.body)


def post_webhook(http_session: AllowlistSession, delivery: Delivery) -> None:
    """POST `delivery.body`, signed according to the Standard Webhooks specification."""
    timestamp = int(timezone.now().timestamp())
    signing_key = base64.b64decode(delivery.endpoint.secret.removeprefix("whsec_"))
    signed_content = f"{delivery.pk}.{timestamp}.{delivery.body}".encode()
    signature = hmac.digest(signing_key, signed_content, "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": str(delivery.pk),
        "webhook-timestamp": str(timestamp),
        "webhook-signature": "v1," + base64.b64encode(signature).decode(),
    }
    http_session.post(delivery.endpoint.url, delivery.body, headers=headers).raise_for_status()


def put_statement(
    http_session: AllowlistSession, endpoint: Endpoint, statement_id: str, body: str
) -> None:
    response = http_session.put(
        endpoint.url.rstrip("/").removesuffix("/statements") + "/statements",
        body,
        params={"statementId": statement_id},
        auth=HTTPBasicAuth(endpoint.username.encode(), endpoint.password.encode()),
        headers={"Content-Type": "application/json", "X-Experience-API-Version": "1.0.3"},
    )
    if response.status_code != 409:  # 409 Conflict: `statementId` already exists in the LRS.
        response.raise_for_status()
