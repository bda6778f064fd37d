"""The number of connections that a web process accepts, given its open-file limit."""

import resource

MAX_CONNECTION_COUNT = 8192
# A connection has a socket, and may have a spooled request body or an open response file.
FILE_DESCRIPTORS_PER_CONNECTION = 2


def raise_open_file_limit() -> None:
    """Raise the soft limit, often 1024, as far as needed and allowed. Children inherit it."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    target_limit = min(MAX_CONNECTION_COUNT * FILE_DESCRIPTORS_PER_CONNECTION, hard_limit)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, target_limit), hard_limit))


def get_max_connection_count() -> int:
    soft_limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return min(MAX_CONNECTION_COUNT, soft_limit // FILE_DESCRIPTORS_PER_CONNECTION)
