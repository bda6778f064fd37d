"""JWT validation, with an error message for each cause of failure."""

from typing import Any

import jwt

from lms_fer.exceptions import RequestError

CLOCK_LEEWAY_SECONDS = 65
MAX_TOKEN_LENGTH = 64 * 1024
ERROR_MESSAGES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The token has expired. If it is new, check the LMS's clock.",
    jwt.ImmatureSignatureError: (
        f"The token's iat or nbf is over {CLOCK_LEEWAY_SECONDS} s in the future. "
        "Check the LMS's clock."
    ),
    jwt.InvalidSignatureError: "The token's signature is invalid.",
    jwt.InvalidAlgorithmError: "The token's signing algorithm (alg) is not allowed.",
    jwt.InvalidAudienceError: "The token's audience (aud) is not this tool.",
    jwt.InvalidIssuerError: "The token's issuer (iss) is not the LMS that initiated this launch.",
}


def build_token_error(error: Exception) -> RequestError:
    detail = ERROR_MESSAGES.get(type(error), f"The token is invalid: {error}.")
    return RequestError(400, "bad_token", detail)


def decode_unverified_token(token: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the unverified header and claims of `token`, for key selection only."""
    try:
        if not token.isascii() or len(token) > MAX_TOKEN_LENGTH:
            raise jwt.DecodeError(f"expected at most {MAX_TOKEN_LENGTH} ASCII characters")
        decoded_token = jwt.decode_complete(token, options={"verify_signature": False})
    except (jwt.PyJWTError, RecursionError) as error:
        raise build_token_error(error) from None
    return decoded_token["header"], decoded_token["payload"]


def verify_token(
    token: str, key: jwt.Key, required_claims: list[str], **expected_claims: Any
) -> dict[str, Any]:
    """Verify `token` against `key`, `required_claims` and `expected_claims`. Return its claims."""
    try:
        # `verify_sub` is disabled because it rejects the integer `sub` claim that some sites send.
        decode_options: Any = {"require": required_claims, "verify_sub": False}
        return jwt.decode(
            token,
            key,
            [key.algorithm_name],
            decode_options,
            leeway=CLOCK_LEEWAY_SECONDS,
            **expected_claims,
        )
    except (jwt.PyJWTError, TypeError, OverflowError) as error:
        raise build_token_error(error) from None
