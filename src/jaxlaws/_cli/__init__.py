"""The command line: options in, a view out. It imports no JAX, since workers do."""

import signal
import sys

from .._errors import UsageError, printable
from .app import INTERRUPTED, app


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="jaxlaws")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except UsageError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
