import runpy
import sys
from pathlib import Path

import pytest
from launching import Mpirun, save_data

TESTS = Path(__file__).parents[2]
sys.path.append(str(TESTS / "import"))
surd = runpy.run_path(str(TESTS / "cli/conftest.py"))["surd"]


@pytest.fixture
def mpirun(surd):
    """The data is in the test's folder."""
    save_data("data.npz")
    return Mpirun(surd.command)
