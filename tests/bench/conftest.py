import sys
from pathlib import Path

import pytest

pytest.importorskip("tomllib", reason="bench/ needs Python 3.11")
sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))
