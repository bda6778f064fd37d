import sys
import tracemalloc

import pytest

from lms_fer_ml import spreadsheets
from lms_fer_ml.errors import InputError
from tests.support.spreadsheets import build_ods, build_ods_row, build_shared_string_xlsx

LONG_TEXT = "e\u0301" * 100_000
OVERSIZED_FILES = {
    "shared string": build_shared_string_xlsx(LONG_TEXT, [("A", row) for row in range(1, 9000)]),
    "distant XLSX cell": build_shared_string_xlsx("x", [("A", 1), ("XFD", 1_048_576)]),
    "only a distant XLSX cell": build_shared_string_xlsx("x", [("XFD", 1_048_576)]),
    "repeated ODS cells": build_ods(build_ods_row(["x"], 6000, 16_000)),
    "repeated ODS text": build_ods(build_ods_row([LONG_TEXT], 1000, 50)),
    "distant ODS cell": build_ods(
        build_ods_row(["x"]), build_ods_row([""], 1_000_000), build_ods_row(["", "x"])
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize("file_name", OVERSIZED_FILES)
def test_expanding_file_is_rejected_without_using_memory_of_caller(file_name):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit"):
            spreadsheets.read_sheets(OVERSIZED_FILES[file_name])
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 2**20


def test_small_shared_string_workbook_is_read():
    workbook = build_shared_string_xlsx("x", [("A", 1), ("B", 3)])
    assert spreadsheets.read_sheets(workbook) == [[["x"], [], ["", "x"]]]


def test_empty_padding_that_libreoffice_writes_is_ignored():
    workbook = build_ods(build_ods_row(["a", "b"]), build_ods_row([""], 1_048_575, 16_384))
    assert spreadsheets.read_sheets(workbook) == [[["a", "b"]]]


def test_third_concurrent_spreadsheet_is_rejected():
    with (
        spreadsheets.reader_slots,
        spreadsheets.reader_slots,
        pytest.raises(spreadsheets.BusyError),
    ):
        spreadsheets.read_sheets(build_ods(build_ods_row(["a"])))
