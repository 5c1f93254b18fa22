import runpy
from pathlib import Path

surd = runpy.run_path(str(Path(__file__).parents[1] / "cli/conftest.py"))["surd"]
