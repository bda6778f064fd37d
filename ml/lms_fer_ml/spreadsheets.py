"""Reads XLSX, XLS and ODS files in a child process with memory and CPU limits.

A few kilobytes can expand to gigabytes through shared strings, repeated cells or one distant cell.
Calamine allocates those before they can be counted, and aborts the process if it cannot.
"""

import io
import json
import subprocess
import sys
import threading
import zipfile

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from lms_fer_ml import subprocesses
from lms_fer_ml.errors import InputError

ZIP_SIGNATURE = b"PK\3\4"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
MAX_UNCOMPRESSED_BYTES = 64 * 2**20
MAX_SHEET_COUNT = 10
MAX_ROW_COUNT = 100_000
MAX_CELL_COUNT = 1_000_000
MAX_SHEET_AREA = 4_000_000  # includes empty cells
MAX_CHARACTER_COUNT = 8_000_000
MAX_MEMORY_BYTES = 200 * 2**20
MAX_CPU_SECONDS = 3
TIMEOUT_SECONDS = 15
# Bounds the total memory, and the request threads that wait for a child.
reader_slots = threading.BoundedSemaphore(2)
MAX_SLOT_WAIT_SECONDS = 0.3

type Sheet = list[list[str]]


class BusyError(InputError):
    """All of `reader_slots` are in use."""


def is_spreadsheet(data: bytes) -> bool:
    return data.startswith((ZIP_SIGNATURE, XLS_SIGNATURE))


def read_sheets(data: bytes) -> list[Sheet]:
    """Return the cells of the first MAX_SHEET_COUNT visible sheets of `data`, as text."""
    if not reader_slots.acquire(timeout=MAX_SLOT_WAIT_SECONDS):
        raise BusyError("Other spreadsheets are being read. Try again in a few seconds.")
    try:
        result = subprocesses.run_script(
            __file__, stdin_bytes=data, timeout_seconds=TIMEOUT_SECONDS
        )
    except subprocess.SubprocessError as error:
        raise InputError(
            "The spreadsheet is damaged, or over the limit of "
            f"{MAX_MEMORY_BYTES // 2**20} MB and {MAX_CPU_SECONDS} seconds to read. Delete any "
            "cells far from the table, or copy the table to a new file."
        ) from error
    finally:
        reader_slots.release()
    if "error" in result:
        raise InputError(f"This cannot be read as XLSX, XLS or ODS: {result['error']}.")
    return result["sheets"]


def format_cell(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def parse_workbook(data: bytes) -> list[Sheet]:
    """Parse `data` in this process. Raise InputError if it is over a limit."""
    if data.startswith(ZIP_SIGNATURE):
        entries = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(entry.file_size for entry in entries) > MAX_UNCOMPRESSED_BYTES:
            raise InputError(
                f"it is over the limit of {MAX_UNCOMPRESSED_BYTES // 2**20} MB unpacked"
            )
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheet_indices = [
        index
        for index, sheet in enumerate(workbook.sheets_metadata)
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    sheets: list[Sheet] = []
    row_count = cell_count = character_count = 0
    for index in sheet_indices[:MAX_SHEET_COUNT]:
        sheet = workbook.get_sheet_by_index(index, load_merged_cells=False)
        last_row_index, last_column_index = sheet.end or (0, 0)
        if last_row_index >= MAX_ROW_COUNT or last_row_index * last_column_index > MAX_SHEET_AREA:
            raise InputError(
                f"a sheet of {last_row_index + 1:,} rows and {last_column_index + 1:,} columns "
                "is over the limit. Delete any cells far from the table"
            )
        sheets.append([])
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True):
            while row and row[-1] == "":
                row.pop()
            cells = list(map(format_cell, row))
            row_count += 1
            cell_count += len(cells)
            character_count += sum(map(len, cells))
            if (
                row_count > MAX_ROW_COUNT
                or cell_count > MAX_CELL_COUNT
                or character_count > MAX_CHARACTER_COUNT
            ):
                raise InputError(
                    f"it is over the limit of {MAX_ROW_COUNT:,} rows, {MAX_CELL_COUNT:,} cells or "
                    f"{MAX_CHARACTER_COUNT:,} characters"
                )
            sheets[-1].append(cells)
    return sheets


def main() -> None:
    """Read a workbook from stdin, and write its `sheets` or an `error` to stdout as JSON."""
    subprocesses.set_resource_limits(MAX_MEMORY_BYTES, MAX_CPU_SECONDS)
    result: dict[str, object]
    try:
        result = {"sheets": parse_workbook(sys.stdin.buffer.read())}
    except MemoryError:
        raise
    except Exception as error:  # zipfile and calamine have no common exception type
        result = {"error": str(error)[:200]}
    sys.stdout.buffer.write(json.dumps(result, ensure_ascii=False).encode())


if __name__ == "__main__":
    main()
