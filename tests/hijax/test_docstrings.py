"""Each public name that the bridge defines describes its arguments, and has an example that runs."""

import doctest
import inspect

import jax
import jax.numpy as jnp
import pytest
import quax

from jaxlaws import hijax
from jaxlaws.hijax import units
from tests.test_docstrings import documented_parameters

PUBLIC = {name: getattr(module, name) for module in (hijax, units) for name in module.__all__}
OUR_OWN = [name for name, each in PUBLIC.items() if getattr(each, "__module__", "").startswith("jaxlaws")]


@pytest.mark.parametrize("name", OUR_OWN)
def test_the_docstring_has_each_argument_and_an_example_that_runs(name):
    text = inspect.getdoc(PUBLIC[name])
    assert [each for each in documented_parameters(PUBLIC[name]) if f"    {each}: " not in text] == []
    scope = {"jax": jax, "jnp": jnp, "quax": quax, "__name__": "example", **PUBLIC}
    failed, attempted = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, scope, name, None, None))
    assert attempted and not failed
