"""Ranks that disagree, fail or are stopped: the job ends, says why once, and keeps a checkpoint."""

import json
import os
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from launching import (
    CHECKPOINT,
    DATA,
    MODEL,
    PATIENCE,
    SAVING,
    TRAIN,
    assert_same_run,
    process_of,
    read_checkpoint,
    save_data,
    separate_folders,
    wait_for,
)

# Sooner or later, shuffling would fill the short batch with ignored labels.
ORDERED = [*TRAIN, "--no-shuffle"]
ENDLESS = [*ORDERED, "-o", CHECKPOINT, "--epochs=999999"]


def replaced(arguments, old, new):
    assert any(old in word for word in arguments)
    return [word.replace(old, new) for word in arguments]


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        (replaced(SAVING, "0.2", "0.3"), "the program is checksum "),
        (replaced(SAVING, "lr=0.01", "lr=0.5"), "--lr is 0.01 on rank 0, but 0.5 on rank 2"),
        ([*SAVING, "--epochs=2"], "--epochs is 1 on rank 0, but 2 on rank 2"),
        ([*SAVING, "--profile"], "--profile or --trace is not given on rank 0, but given on"),
        (replaced(SAVING, "data.npz", "other.npz"), "'x' is float64 (45, 4) with checksum"),
        (replaced(SAVING, "data.npz", "short.npz"), "but float64 (44, 4) with checksum"),
        ([*SAVING, "--weights=w.npz"], "the weight 'w1' is not given on rank 0, but float64"),
    ],
    ids=["program", "option", "length", "profile", "data", "shape", "weights"],
)
def test_ranks_that_disagree_are_told_in_what(mpirun, other, difference):
    save_data("other.npz", seed=1)
    np.savez("short.npz", **{name: array[1:] for name, array in np.load("data.npz").items()})
    np.savez("w.npz", w1=np.ones((4, 8)))
    done = mpirun.run([SAVING, SAVING, other])
    assert (done.returncode, done.stderr.count("surd: the ranks disagree")) == (1, 1), done.stderr
    assert difference in done.stderr
    assert not Path(CHECKPOINT).exists()


def test_validation_data_must_agree(mpirun):
    save_data("other.npz", seed=1)
    train = ["train", MODEL, *DATA, "-o", CHECKPOINT, "--validate", DATA[1], "--validate"]
    assert "the validation input 'x' is" in mpirun.error(
        [[*train, DATA[0]], [*train, "x=other.npz:x"]]
    )


def test_a_mistake_that_all_ranks_make_is_told_as_in_a_plain_run(surd, mpirun):
    Path("taken.safetensors").touch()
    for arguments, code in [
        ([*SAVING, "--no-such-option"], 2),
        (replaced(SAVING, "relu", "rule"), 1),
        ([*TRAIN, "-o", "taken.safetensors"], 1),
    ]:
        assert mpirun.error([arguments] * 3, code) == surd.error(*arguments, code=code).rstrip()


def test_a_bad_file_on_one_rank_is_named_with_its_rank(mpirun):
    separate_folders(3)
    Path("rank1/data.npz").write_bytes(Path("data.npz").read_bytes()[:-9])
    assert mpirun.error([SAVING] * 3).startswith("surd: rank 1: input x: data.npz: ")
    Path("rank1/data.npz").unlink()
    done = mpirun.run([[*SAVING, "--json"]] * 3)
    assert json.loads(done.stdout)["error"].startswith("rank 1: input x: data.npz")
    assert "rank 1: unknown option" in mpirun.error([SAVING, [*SAVING, "--no-such-option"]], 2)


def test_a_rank_that_fails_does_not_wait_for_one_that_is_stuck(mpirun):
    separate_folders(2)
    for rank in range(2):
        Path(f"rank{rank}/data.npz").unlink()
    os.mkfifo("rank0/data.npz")
    done = mpirun.run([[*SAVING, "--json"]] * 2)
    assert (done.returncode, done.stderr.count("surd: rank 1: input x: data.npz")) == (1, 1)
    assert json.loads(done.stdout)["error"].startswith("rank 1: input x: data.npz")


def test_a_bad_row_on_one_rank_ends_the_run_and_keeps_the_checkpoint(surd, mpirun):
    data = dict(np.load("data.npz"))
    data["y"][17] = 3  # the last of the third batch
    np.savez("data.npz", **data)
    message = mpirun.error([[*ENDLESS, "--save-every=1"]] * 3)
    assert message.startswith("surd: epoch 1, batch 3: ")
    assert "out of range" in message
    assert message.endswith(f"{CHECKPOINT} still holds the run as it was after step 2")
    surd(*ORDERED, "--steps=2", "-o", "plain.safetensors")
    assert_same_run(CHECKPOINT, "plain.safetensors")


def test_a_loss_that_is_not_finite_on_one_rank_is_traced(mpirun):
    np.save("x.npy", np.float32([1, 2, 3, -4]))
    train = ["train", "w = param((), init=1.0)\nmean(sqrt(w * x))", "x=x.npy", "--no-shuffle"]
    assert "sqrt, on line 2" in mpirun.error([[*train, "-o", CHECKPOINT]] * 2)


def test_a_model_that_mixes_rows_is_refused(mpirun):
    train = ["train", "w = param((4,)); mean(cumsum(float32(x) @ w, axis=0) ** 2)", DATA[0]]
    assert "cumsum" in mpirun.error([[*train, "-o", CHECKPOINT]] * 2)


def test_a_full_disk_on_rank_0_ends_the_job(mpirun):
    """A limit on the size of files stands in for it, set once the run is under way."""
    with mpirun.running([ENDLESS] * 3) as process:
        wait_for(process, Path(CHECKPOINT).exists)
        resource.prlimit(process_of(0), resource.RLIMIT_FSIZE, (1000, 1000))
        notes = process.communicate(timeout=PATIENCE)[1]
    assert (process.returncode, notes.count("surd: ")) == (1, 1), notes
    assert f"surd: {CHECKPOINT}: cannot write" in notes
    assert f"as it was after step {read_checkpoint(CHECKPOINT)[0]['surd.step'][0]}\n" in notes
    assert not list(Path().glob(".*"))


def assert_resumes(mpirun):
    """With the bits of an unbroken run. Returns the step that the checkpoint was at."""
    step = int(read_checkpoint(CHECKPOINT)[0]["surd.step"][0])
    mpirun([[*ENDLESS, f"--steps={step + 3}", "--resume"]] * 3)
    mpirun([[*ORDERED, f"--steps={step + 3}", "-o", "unbroken.safetensors"]] * 3)
    assert Path(CHECKPOINT).read_bytes() == Path("unbroken.safetensors").read_bytes()
    return step


@pytest.mark.parametrize("rank", [0, 2])
def test_a_kill_ends_the_job(mpirun, rank):
    with mpirun.running([[*ENDLESS, "--save-every=5"]] * 3) as process:
        wait_for(process, Path(CHECKPOINT).exists)
        os.kill(process_of(rank), signal.SIGKILL)
        notes = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 128 + signal.SIGKILL
    assert f"rank {rank} " in notes
    assert assert_resumes(mpirun) % 5 == 0


@pytest.mark.parametrize(
    ("rank", "number"),
    [(2, signal.SIGTERM), (0, signal.SIGINT), (None, signal.SIGUSR1)],
    ids=["rank 2", "rank 0", "forwarded by mpirun"],
)
def test_a_signal_stops_all_ranks_at_one_step(mpirun, rank, number):
    with mpirun.running([[*ENDLESS, "--save-every=999999", "--json"]] * 3) as process:
        assert process.stderr.readline().startswith("epoch 1/")
        os.kill(process.pid if rank is None else process_of(rank), number)
        output, notes = process.communicate(timeout=PATIENCE)
    report = json.loads(output)
    assert (process.returncode, report["interrupted"]) == (128 + number, True)
    assert notes.count(f"surd: stopped after step {report['steps']}; continue") == 1
    assert assert_resumes(mpirun) == report["steps"]


def test_ctrl_c_on_mpirun_saves(mpirun):
    """It reads no more output from then on, so what rank 0 says may be lost."""
    mpirun.wiring[-1] = "2"  # seconds until its SIGTERM, and from that to its SIGKILL
    with mpirun.running([[*ENDLESS, "--save-every=999999"]] * 2) as process:
        assert process.stdout.readline().startswith("epoch 1/")
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=PATIENCE)
    assert process.returncode != 0
    assert 7 <= read_checkpoint(CHECKPOINT)[0]["surd.step"] < 999999
