"""Every public name has a docstring that describes each argument, and an example that runs."""

import doctest
import inspect
import typing

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlaws as jl

NAMES = [name for name in jl.__all__ if not typing.get_origin(getattr(jl, name))]  # a type alias has no docstring


def documented_parameters(public):
    """With `**options: Unpack[Options]`, each of the options."""
    if isinstance(public, type) and issubclass(public, BaseException | str):
        return []
    names = []
    for name, parameter in inspect.signature(public).parameters.items():
        is_unpacked = typing.get_origin(parameter.annotation) is typing.Unpack
        names += typing.get_args(parameter.annotation)[0].__annotations__ if is_unpacked else [name]
    return [name for name in names if not name.startswith("_")]


@pytest.mark.fast
@pytest.mark.parametrize("name", NAMES)
def test_each_argument_is_described(name):
    public = getattr(jl, name)
    lines = [line.strip(" *") for line in inspect.getdoc(public).splitlines()]
    assert [x for x in documented_parameters(public) if not any(line.startswith(f"{x}:") for line in lines)] == []


@pytest.mark.parametrize("name", NAMES)
def test_the_example_runs(name, tmp_path, monkeypatch):
    if name == "ArrayType":
        pytest.importorskip("quax", exc_type=ImportError)
    monkeypatch.chdir(tmp_path)
    scope = {"jax": jax, "jnp": jnp, "np": np, "jl": jl, "__name__": "example"}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(jl, name)), scope, name, None, None)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert attempted and not failed
