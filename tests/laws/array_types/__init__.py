import pytest

pytest.importorskip("quax", exc_type=ImportError)
