"""`mpirun surd train` comes out as a plain run does, on any number of ranks."""

import json
import os
import re
from pathlib import Path

import numpy as np
import onnx_writer
import pytest
from launching import (
    CHECKPOINT,
    DATA,
    MODEL,
    SAVING,
    TRAIN,
    assert_same_run,
    read_checkpoint,
    separate_folders,
)
from numpy.testing import assert_allclose
from onnx_writer import node, port

PLAIN = "plain.safetensors"


def read_log(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def assert_same_log(path, expected_path):
    assert read_log(path) == [pytest.approx(row, abs=1e-10) for row in read_log(expected_path)]


def epoch_lines(text):
    return re.findall(r"^epoch.*val_accuracy \S+", text, re.MULTILINE)


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_any_number_of_ranks_gives_the_plain_run(surd, mpirun, ranks):
    options = ["--epochs=3", "--log-every=2", "--json", "--clip-norm=1", "--schedule=cosine"]
    plain = surd.run(*TRAIN, *options, "-o", PLAIN, "--log=plain.jsonl", "--plot=plain.svg")
    done = mpirun([[*SAVING, *options, "--log=log.jsonl", "--plot=plot.svg"]] * ranks)
    assert_same_run(CHECKPOINT, PLAIN)
    assert_same_log("log.jsonl", "plain.jsonl")
    assert Path("plot.svg").read_text() == Path("plain.svg").read_text()
    assert len(done.stderr.splitlines()) == 3
    assert epoch_lines(done.stderr) == epoch_lines(plain.stderr.decode()) != []
    report, expected = json.loads(done.stdout), json.loads(plain.stdout)
    assert (report["ranks"], expected["ranks"], report["steps"]) == (ranks, 1, 21)
    for key in ["training", "validation"]:
        assert report[key] == pytest.approx(expected[key], abs=1e-10)


@pytest.mark.parametrize(
    "arguments",
    [
        [*TRAIN, "--accumulate=3", "--optimizer=sgd", "--momentum=0.9", "--steps=5"],
        ["train", MODEL, *DATA, "--batch=7", "--drop-last", "--no-shuffle"]
        + [f"--validate={given}" for given in DATA],
        # Literals are whole on each rank, and a file that the program ignores is no batch of it.
        ["train", "w = param((4,), dtype=float64); sum((x @ w - t[0]) ** 2)", DATA[0], "t=[1, 2]"],
        ["train", "w = param((3,), dtype=float64); sum((w - t) ** 2)", "t=[1, 2, 3]", "--steps=4"],
        ["train", "w = param((3,), dtype=float64); sum((w - 1) ** 2)", DATA[0], "--batch=30"],
    ],
    ids=["accumulation", "validation files", "literal", "no file", "unused file"],
)
def test_other_ways_to_train(surd, mpirun, arguments):
    surd(*arguments, "-o", PLAIN, "--log=plain.jsonl")
    mpirun([[*arguments, "-o", CHECKPOINT, "--log=log.jsonl"]] * 3)
    assert_same_run(CHECKPOINT, PLAIN)
    assert_same_log("log.jsonl", "plain.jsonl")


def test_a_run_resumes_on_other_numbers_of_ranks_without_shared_files(surd, mpirun):
    options = ["--accumulate=2", "--log-every=3", "--save-every=2"]
    surd(*TRAIN, *options, "--steps=15", "-o", PLAIN, "--log=plain.jsonl")
    separate_folders(4)
    Path("rank1", CHECKPOINT).write_text("left over from something else")
    resumed = [*SAVING, *options, "--log=log.jsonl", "--resume"]
    for ranks, limit in [(2, "--steps=3"), (4, "--epochs=2"), (3, "--steps=13")]:
        assert mpirun([[*resumed, limit]] * ranks).stderr.count("surd: ") == 1
    surd(*resumed, "--steps=15", cwd="rank0")
    assert_same_run(f"rank0/{CHECKPOINT}", PLAIN)
    assert_same_log("rank0/log.jsonl", "plain.jsonl")
    assert [path.name for path in Path("rank2").iterdir()] == ["data.npz"]
    assert mpirun([[*resumed, "--steps=15"]] * 2).stderr.count("this far already") == 1


def test_an_imported_model_is_tuned_with_lora_and_saved(surd, mpirun):
    random = np.random.default_rng(1)
    weights = {"first": random.normal(size=(4, 5)), "second": random.normal(size=(5, 3))}
    nodes = [
        node("MatMul", "x first", "a"),
        node("Tanh", "a", "b"),
        node("MatMul", "b second", "z"),
    ]
    Path("m.onnx").write_bytes(
        onnx_writer.model(nodes, "z", [port("x", "float64", "n", 4)], weights)
    )
    tune = ["train", "m.onnx", *DATA, "--then=cross_entropy(z, y)", "--batch=8", "--lr=0.1"]
    tune += ["--lora=first", "--lora-rank=2"]
    surd(*tune, "-o", PLAIN, "--save-model=plain.onnx")
    mpirun([[*tune, "-o", CHECKPOINT, "--save-model=tuned.onnx"]] * 3)
    assert_same_run(CHECKPOINT, PLAIN)
    got, want = (surd.arrays(path, "--outputs=first") for path in ("tuned.onnx", "plain.onnx"))
    assert_allclose(got["first"], want["first"], rtol=0, atol=1e-10)
    assert np.abs(got["first"] - weights["first"]).max() > 0.01


def test_rank_0_profiles_a_step_that_all_take(surd, mpirun):
    surd(*TRAIN, "-o", PLAIN)
    separate_folders(2)
    done = mpirun([[*SAVING, "--trace=trace.json"]] * 2)
    assert done.stdout.count("epoch 1/1") == 1
    assert json.loads(Path("rank0/trace.json").read_text())["traceEvents"]
    assert not Path("rank1/trace.json").exists()
    assert_same_run(f"rank0/{CHECKPOINT}", PLAIN)


def test_ranks_divide_the_cores(surd, mpirun):
    cores, arguments = surd.json("info")["threads"], [*TRAIN[:-1], "--json"]
    for ranks in [1, 2, 3]:
        threads = json.loads(mpirun([arguments] * ranks).stdout)["threads"]
        assert threads == max(cores // ranks, 1)
    assert json.loads(mpirun([[*arguments, "--threads=3"]] * 2).stdout)["threads"] == 3


def test_a_binding_that_leaves_cores_idle_is_pointed_out(mpirun):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("there is only one core")
    mpirun.start[mpirun.start.index("none")] = "hwthread"
    assert "--bind-to none" in mpirun([[*TRAIN[:-1], "-o", CHECKPOINT]]).stderr
    assert read_checkpoint(CHECKPOINT)[0]["surd.step"] == 7
