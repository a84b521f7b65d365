"""`python -m jaxlaws`, which is the `jaxlaws` command."""

import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # the current folder, where a solution called random.py or jax.py may lie

    from ._cli import main

    main()
