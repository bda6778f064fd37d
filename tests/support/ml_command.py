import io
import json

from django.core.management import call_command


def run_ml_command(*arguments):
    """Run `lms-fer ml` with `arguments` in this process, and return the printed metrics."""
    stdout = io.StringIO()
    call_command("ml", *map(str, arguments), "--json", stdout=stdout, stderr=io.StringIO())
    return json.loads(stdout.getvalue())
