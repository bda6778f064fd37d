import pkgutil

import pytest
from django.core.management import CommandError

from lms_fer.operations.ml_commands.options import FLAGS, SUBCOMMANDS
from tests.support.ml_command import run_ml_command


@pytest.mark.parametrize(
    ("command", "expected_error"),
    [
        ("train pose --data x --epochs 3", "does not accept --epochs"),
        ("train early-warning --data x --device cuda", "does not accept --device"),
        ("train --data x --seed 0 pose", "does not accept --seed"),
        ("train line --data x --variant wap", "does not accept --variant"),
        ("evaluate group-paper --data x", "does not accept --data"),
        ("evaluate math --data x --week 3", "does not accept --week"),
        ("train --data x --weights y", "--weights has no effect without --fine-tune"),
        ("train line --data x --fonts y", "--fonts has no effect without --words"),
        ("train math --data x --fine-tune --variant wap", "--variant has no effect with"),
        ("train math --data x --variant huge", "variant is 'huge'"),
        ("train --data x --learning-rate 0", "not a number above 0"),
        ("evaluate paper --data x --budget -1", "not an integer"),
        ("train", "train expression` requires --data"),
    ],
)
def test_invalid_or_ineffective_flag_is_rejected(command, expected_error):
    with pytest.raises(CommandError, match=expected_error):
        run_ml_command(*command.split())


def test_every_subcommand_has_a_handler_and_defined_flags():
    for subcommands in SUBCOMMANDS.values():
        for handler, flags in subcommands.values():
            assert callable(pkgutil.resolve_name(f"lms_fer.operations.ml_commands.{handler}"))
            assert set(flags) <= set(FLAGS)
