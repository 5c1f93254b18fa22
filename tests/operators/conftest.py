import pytest
from built import skip_a_missing_instruction_set


@pytest.fixture(scope="session", autouse=True)
def _instruction_set():
    skip_a_missing_instruction_set()
