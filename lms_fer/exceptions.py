class RequestError(Exception):
    """A rejected request, with the HTTP `status`, error `code` and `detail` of its response."""

    def __init__(self, status: int, code: str, detail: str, retry_after: int | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code
        self.detail = detail
        self.retry_after = retry_after


class NotFoundError(RequestError):
    """HTTP 404 for both missing and unauthorized objects, which prevents ID enumeration."""

    def __init__(self) -> None:
        super().__init__(404, "not_found", "Nothing that you may see is at this address.")


class LengthRequiredError(RequestError):
    def __init__(self) -> None:
        super().__init__(411, "length_required", "The Content-Length header is required.")
