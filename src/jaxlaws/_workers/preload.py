"""Imported once by the helper that workers are forked from. Nothing here may start JAX's backend."""

import contextlib
import gc
import importlib
import os

from .._environment import RUN_VARIABLE
from .jobs import PRELOAD_VARIABLE

with contextlib.suppress(Exception):  # each worker then meets the error again, and reports it
    import jax.export  # noqa: F401
    import pytest  # noqa: F401
    from hypothesis import strategies as st
    from hypothesis.configuration import set_hypothesis_home_dir

    from .._generation.call import arguments
    from .._generation.search import Search

    # Hypothesis does much of its setting up on first use.
    set_hypothesis_home_dir(os.environ[RUN_VARIABLE])
    Search(st.builds(arguments, st.integers()), seed=0, count=1).examples()
    for module in os.environ[PRELOAD_VARIABLE].split():
        importlib.import_module(module)
gc.freeze()  # the collector then leaves these objects alone, so their pages stay shared between the workers
