"""Against real TensorFlow, which `make tensorflow-check` installs."""

import pytest
from comparison import check_command, check_library
from graphs import SAMPLES


@pytest.mark.parametrize("name", SAMPLES)
def test_same_results(tmp_path, name):
    sample = SAMPLES[name]()
    check_command(tmp_path, sample)
    check_library(tmp_path, sample)
