"""Runs cases.json through libsurd.so, where there is neither the command nor pytest.

usage: through_library.py LIBRARY DEVICE
"""

import sys
from contextlib import closing
from pathlib import Path

from cases import CASES, check_error, check_outputs, to_array

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))

import libsurd


def check(device, case):
    inputs = {name: libsurd.Tensor(device, to_array(spec)) for name, spec in case["inputs"].items()}
    try:
        with closing(libsurd.Run(device, case["program"], inputs)) as run:
            run.queue()
            outputs = dict(zip(map(bytes.decode, run.outputs), run.results(), strict=True))
    except libsurd.SurdError as error:
        check_error(case, str(error))
    else:
        check_outputs(case, outputs)


def main():
    device = libsurd.Device(Path(sys.argv[1]), sys.argv[2])
    failures = 0
    for case in CASES:
        try:
            check(device, case)
        except AssertionError as error:
            print(f"{case['name']}: {error}")
            failures += 1
    print(f"{failures} of {len(CASES)} cases failed on {device.description}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
