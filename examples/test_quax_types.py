"""Every adapter under all laws for array types. Run with `pytest -n auto examples`."""

import importlib.util

import pytest

import jaxlaws as jl

adapters = pytest.importorskip("examples.quax_types", exc_type=ImportError)
needs_unxt = pytest.mark.skipif(not importlib.util.find_spec("unxt"), reason="unxt is not installed")

test_zero = jl.conforms(adapters.zero, strict=True)
test_lora = jl.conforms(adapters.lora, strict=True)
test_named = jl.conforms(adapters.named, strict=True)
test_sparse = jl.conforms(adapters.sparse, strict=True)
test_tridiagonal = jl.conforms(adapters.tridiagonal, strict=True)
test_unitful = jl.conforms(adapters.unitful, strict=True)
test_quantity = needs_unxt(jl.conforms(adapters.quantity, strict=True))
test_hijax_units = jl.conforms(adapters.hijax_units, strict=True)
