"""Loads the test cases shared with the browser client. ../README.md describes the format."""

import json
from pathlib import Path

import pytest

CASES = json.loads((Path(__file__).parents[1] / "cases.json").read_text())


def parametrize_cases(section):
    cases = [case for case in CASES[section] if case.get("only", "desktop") == "desktop"]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])
