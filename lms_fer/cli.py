"""The entry point of `lms-fer` and `manage.py`."""

import ast
import atexit
import gc
import os
import signal
import sys
import tempfile
from importlib import metadata
from itertools import takewhile
from pathlib import Path

HELP_FLAGS = {"--help", "-h"}
HELP_TEMPLATE = """\
usage: {program} COMMAND [options]

Commands:
{commands}

`{program} COMMAND --help` lists a command's options, and `{program} --version` prints the version.
Django's commands run too, such as migrate and shell: `{program} help --commands` lists them all."""


def get_version() -> str:
    return f"lms-fer {metadata.version('lms-fer')}"


def read_command_summary(path: Path) -> str:
    """Parse the `help` literal from the module at `path`; importing it would load Django."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Assign(targets=[ast.Name("help")], value=ast.Constant(str(summary))):
                return summary
    raise ValueError(f"{path} does not assign a string literal to `help`.")


def format_help(program: str) -> str:
    command_paths = Path(__file__).parent.glob("*/management/commands/[!_]*.py")
    summaries = {path.stem: read_command_summary(path) for path in command_paths}
    column_width = max(map(len, summaries))
    command_list = "\n".join(
        f"  {name:{column_width}}  {summaries[name]}" for name in sorted(summaries)
    )
    return HELP_TEMPLATE.format(program=program, commands=command_list)


def run_command(arguments: list[str]) -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lms_fer.settings")
    if arguments[0] == "demo":
        # Settings are read before any command runs, and again by the server's child processes.
        os.environ["LMS_FER_DEMO"] = "true"
    try:
        execute_from_command_line()
    except ImproperlyConfigured as error:
        if "--traceback" in arguments:
            raise
        sys.exit(f"Invalid configuration: {error}")


def is_help_request(arguments: list[str]) -> bool:
    options = takewhile(lambda argument: argument != "--", arguments)
    return arguments[0] == "help" or not HELP_FLAGS.isdisjoint(options)


def run_analyze() -> None:
    """Run `analyze` without the settings, which are slow to load and create a data directory."""
    from django.core.management import load_command_class

    os.environ.pop("DJANGO_SETTINGS_MODULE", None)
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # exit silently when `head` closes the pipe
    try:
        load_command_class("lms_fer.operations", "analyze").run_from_argv(sys.argv)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def skip_final_garbage_collection() -> None:
    """Save the half second that collecting every imported object would add to each command."""
    # Triton, which PyTorch imports, would report its uncollected objects as leaks on stderr.
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    atexit.register(skip_final_garbage_collection)
    match sys.argv[1:]:
        case [] | ["help" | "--help" | "-h"]:
            print(format_help(Path(sys.argv[0]).name))
        case ["version" | "--version"]:
            print(get_version())
        case ["analyze", *_]:
            run_analyze()
        case arguments if is_help_request(arguments):
            # A command's parser needs the settings, which create the data directory and its keys.
            with tempfile.TemporaryDirectory() as data_directory:
                os.environ["LMS_FER_DATA_DIR"] = data_directory
                run_command(arguments)
        case arguments:
            run_command(arguments)
