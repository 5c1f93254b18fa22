"""Graphs that real TensorFlow made, against its recorded results. graphs.py has their source."""

import pytest
from comparison import check_command, check_library, load_recordings

SAMPLES = load_recordings()


@pytest.mark.parametrize("name", SAMPLES)
def test_with_symbolic_shapes(tmp_path, name):
    check_library(tmp_path, SAMPLES[name])


@pytest.mark.parametrize("name", ["keras_dense", "second_order"])
def test_with_fixed_shapes(tmp_path, name):
    check_command(tmp_path, SAMPLES[name])
