"""Declares a true defect."""

import jax
from packaging.version import Version

import jaxlaws as jl


def known(*laws, reason, since="0", before="1000", when=None):
    """A true defect, on these releases."""
    shows = Version(since) <= Version(jax.__version__) < Version(before)
    return [jl.Known(law, reason, when) for law in laws if shows]
