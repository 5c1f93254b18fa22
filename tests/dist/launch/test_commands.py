"""What each command does under a launcher, with the MPI module and without."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from launching import CHECKPOINT, DATA, SAVING, TRAIN, assert_same_run, separate_folders

FIT = ["fit", "y = a * x", "line.csv"]


def test_without_the_module_train_refuses(surd, mpirun):
    message = mpirun.error([SAVING] * 3, SURD_MPI_MODULE="/no/such/module.so")
    assert "the MPI module cannot be loaded" in message
    assert not Path(CHECKPOINT).exists()
    mpirun([SAVING], SURD_MPI_MODULE="/no/such/module.so")  # one rank needs none
    surd(*TRAIN, "-o", "plain.safetensors")
    assert Path(CHECKPOINT).read_bytes() == Path("plain.safetensors").read_bytes()


@pytest.mark.usefixtures("mpirun")
def test_a_step_of_srun_is_a_launcher_but_a_batch_script_is_not(surd):
    script = os.environ | {"SLURM_PROCID": "0", "SLURM_NTASKS": "4", "SURD_MPI_MODULE": "/none.so"}
    step = script | {"SLURM_STEP_NUM_TASKS": "4"}
    assert "SLURM_STEP_NUM_TASKS" in surd.error(*SAVING, env=step)
    assert not Path(CHECKPOINT).exists()
    surd(*SAVING, env=script)


def test_a_program_cannot_come_through_standard_input(mpirun):
    assert "put the program in a file" in mpirun.error([["train", "-", *DATA]] * 2)


def test_eval_joins_the_ranks_and_rank_0_answers(mpirun):
    job = [["eval", "all_reduce(x)", f"x={10.0**rank}"] for rank in range(3)]
    assert mpirun(job).stdout == "111.0\n"
    separate_folders(3)
    report = json.loads(mpirun([[*own, "-o", "sum.npy", "--json"] for own in job]).stdout)
    assert report["ranks"] == 3
    assert [np.load(path) for path in Path().glob("*/sum.npy")] == [111]
    message = mpirun.error([[*own, "-o", f"{rank}.npy"] for rank, own in enumerate(job)])
    assert "-o is 0.npy on rank 0, but 1.npy on rank 1" in message


def test_fit_and_merge_are_for_one_process(mpirun):
    assert "fit is for one process" in mpirun.error([FIT] * 2)
    merge = ["merge", "m.onnx", "--weights=w.npz", "-o", "t.onnx"]
    assert "with --alone" in mpirun.error([merge] * 2)


def test_alone_lets_each_process_do_its_own_work(surd, mpirun):
    Path("line.csv").write_text("x,y\n1,2\n2,4.1\n3,5.9\n")
    job = [[*TRAIN, f"--epochs={n}", "-o", f"{n}.safetensors"] for n in (1, 2)] + [FIT]
    mpirun([[*own, "--alone"] for own in job])
    for n in (1, 2):
        surd(*SAVING, f"--epochs={n}", "--force")
        assert_same_run(f"{n}.safetensors", CHECKPOINT, 0)


def test_the_ranks_of_a_host_take_a_gpu_each(surd, mpirun):
    """The emulator's NCCL refuses two ranks on one GPU, as the real one does."""
    emulator = Path(surd.command[-1]).with_name("cuda-emulator")
    if not list(emulator.glob("libnccl.so*")):
        pytest.skip("the CUDA emulator is not built")
    train = ["train", "w = param((4,), dtype=float64); mean((x @ w - 1) ** 2)", DATA[0]]
    train += ["--batch=16", "--optimizer=sgd", "--lr=0.1"]
    surd(*train, "-o", "plain.safetensors")
    train += ["--device=cuda", "-o", CHECKPOINT]
    mpirun(
        [train] * 2, LD_LIBRARY_PATH=str(emulator), SURD_EMULATOR_DEVICES="2", SURD_CUDA_CACHE="off"
    )
    assert_same_run(CHECKPOINT, "plain.safetensors")
