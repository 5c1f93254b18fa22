import runpy
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]
sys.path.append(str(TESTS / "import"))
surd = runpy.run_path(str(TESTS / "cli/conftest.py"))["surd"]
