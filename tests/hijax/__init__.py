import pytest

pytest.importorskip("jaxlaws.hijax", exc_type=ImportError)
