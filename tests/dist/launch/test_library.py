from pathlib import Path


def test_the_loader_and_checkpoints_from_c(mpirun):
    build = Path(mpirun.command[-1]).parent
    mpirun.command = [str(build / "tests/dist/launch/launch_library")]
    done = mpirun([[]] * 3, SURD_MPI_MODULE=str(build / "libsurd-mpi.so"))
    assert done.stderr.count("PASSED") == 3
