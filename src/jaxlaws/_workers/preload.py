"""Imported once by the helper that workers are forked from. Nothing here may start JAX's backend."""

import contextlib
import gc
import os

from .._environment import RUN_VARIABLE

with contextlib.suppress(Exception):  # each worker then meets the error again, and reports it
    import jax.export  # noqa: F401
    import pytest  # noqa: F401
    from hypothesis import strategies as st
    from hypothesis.configuration import set_hypothesis_home_dir

    from .._generation.call import arguments
    from .._generation.search import Search
    from . import worker  # noqa: F401

    # Hypothesis does much of its setting up on first use.
    set_hypothesis_home_dir(os.environ[RUN_VARIABLE])
    Search(st.builds(arguments, st.integers()), seed=0, count=1).examples()
gc.freeze()
