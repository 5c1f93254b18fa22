"""Checkpoints of `surd train`: however a run is broken off, it goes on with the same bits."""

import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

# It has every kind of state: parameters, running statistics and random numbers.
MODEL = """
w1 = param((4, 8)); w2 = param((8, 3))
centre = state((8,)); spread = state((8,), init="ones")
logits = dropout(relu(batch_norm(x @ w1, centre, spread)), 0.2) @ w2
loss = cross_entropy(logits, y)
accuracy = mean(argmax(logits, axis=-1) == y)
return loss, accuracy
"""
FILES = ["m.safetensors", "log.csv", "plot.svg"]
OUT = ["-o", FILES[0], "--log", FILES[1], "--plot", FILES[2]]
DATA = ["x=data.npz:x", "y=data.npz:y"]
SETTINGS = ["--batch=4", "--holdout=0.2", "--accumulate=3", "--log-every=4", "--seed=7"]
SCHEDULE = ["--schedule=cosine", "--schedule-steps=999", "--warmup=3", "--threads=1"]
TRAIN = ["train", MODEL, *DATA, *OUT, *SETTINGS, *SCHEDULE]


def save_data(rows, seed=0):
    random = np.random.default_rng(seed)
    np.savez("data.npz", x=random.random((rows, 4), np.float32), y=random.integers(3, size=rows))


@pytest.fixture(autouse=True)
def data(surd):
    save_data(48)  # ten batches, the last of them short, make four steps


def contents():
    return {name: Path(name).read_bytes() for name in FILES}


def take_contents():
    taken = contents()
    for name in FILES:
        Path(name).unlink()
    return taken


def test_a_run_in_pieces_is_an_unbroken_one(surd):
    report = surd.json(*TRAIN, "--steps=14")
    whole = take_contents()
    for limit in ["--steps=2", "--epochs=1", "--steps=7", "--steps=5", "--epochs=3", "--steps=14"]:
        surd(*TRAIN, limit, "--resume")
    assert contents() == whole
    again = surd.json(*TRAIN, "--steps=14", "--resume")
    assert contents() == whole
    for key in ["epochs", "steps", "lr", "training", "validation"]:
        assert again[key] == report[key]


def full_pipe():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with pytest.raises(BlockingIOError):  # noqa: PT012
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    return reader, writer


def stop_in_time(surd, arguments, number, log_rows):
    """Sends the signal when the log has so many rows. The run is held at its first line of output
    by a pipe that is full, so it cannot end before that."""
    log, (reader, writer) = Path(FILES[1]), full_pipe()
    with subprocess.Popen([*surd.command, *arguments], stdout=writer) as process:
        os.close(writer)
        while process.poll() is None and not (
            log.exists() and log.read_text().count("\n") >= log_rows
        ):
            time.sleep(0.001)
        process.send_signal(number)
        while os.read(reader, 1 << 16):
            pass
    os.close(reader)
    assert process.returncode == -number


def saved_batches():
    with Path(FILES[0]).open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    return json.loads(header["__metadata__"]["surd_train"])["record"]["trained"]["samples"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_a_signal_stops_goes_on_with_the_same_bits(surd, number):
    save_data(1800)  # 360 batches an epoch, so that the plot's points merge
    arguments = [*TRAIN, "--epochs=2", "--resume"]
    surd(*arguments)
    whole = take_contents()
    stop_in_time(surd, arguments, number, 10)
    assert Path(FILES[0]).exists() == (number != signal.SIGKILL)
    surd(*TRAIN, "--steps=135", "--resume")
    stop_in_time(surd, [*arguments, "--save-every=20"], number, 45)
    assert 3 * 135 < saved_batches() <= 720
    surd(*arguments)
    assert contents() == whole


def test_a_signal_saves_although_nobody_reads_the_output(surd):
    log, (reader, writer) = Path(FILES[1]), full_pipe()
    with subprocess.Popen([*surd.command, *TRAIN, "--epochs=9"], stdout=writer) as process:
        try:
            while process.poll() is None and not (log.exists() and "steps" in log.read_text()):
                time.sleep(0.001)
            time.sleep(0.2)  # for it to come to the line that it cannot write
            process.terminate()
            assert process.wait(60) == -signal.SIGTERM
        finally:
            os.close(reader)
            os.close(writer)
    assert saved_batches() == 10


def test_an_interrupted_run_still_reports_in_json(surd):
    command = [*surd.command, *TRAIN, "--epochs=999999", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        output, notes = process.communicate()
    report = json.loads(output)
    assert report["interrupted"]
    assert f"stopped after step {report['steps']}; continue".encode() in notes


def test_a_checkpoint_is_overwritten_only_on_request(surd):
    surd(*TRAIN)
    before = contents()
    assert "continue it with --resume, or overwrite it with --force" in surd.error(*TRAIN)
    assert contents() == before
    surd(*TRAIN, "--force", "--lr=0.1")
    assert contents()[FILES[0]] != before[FILES[0]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o nowhere/m.safetensors", "nowhere/m.safetensors: cannot"),
        ("-o . --force", ".: cannot"),
        ("-o m.safetensors --plot nowhere/p.svg", "nowhere/p.svg: cannot"),
        ("-o m.safetensors --log nowhere/l.csv", "nowhere/l.csv: cannot"),
        ("-o m.safetensors --trace ./m.safetensors", "name the same file"),
        ("t=t.csv --log ./t.csv", "--log would overwrite t.csv"),
        ("--log t.csv", "t.csv exists, and is not a log"),
        ("--weights plain.safetensors --trace plain.safetensors", "--trace would overwrite"),
        ("-o plain.safetensors --resume", "not a checkpoint"),
    ],
)
def test_files_that_will_not_do_are_refused_before_training(surd, options, cause):
    Path("t.csv").write_text("t\n" + "1\n" * 48)
    surd("eval", "w1 = 1.0", "-o", "plain.safetensors")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in surd.error("train", MODEL, *DATA, *options.split(), "--steps", "9" * 12)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("log", ["l.csv", "l.jsonl"])
def test_a_new_run_replaces_a_log_and_with_force_any_file(surd, log):
    train = ["train", MODEL, *DATA, "--log", log]
    Path(log).write_text("")
    surd(*train)
    first = Path(log).read_bytes()
    surd(*train)
    Path(log).write_text("precious\n")
    surd(*train, "--force")
    assert Path(log).read_bytes() == first


def test_another_optimizer_is_sent_to_the_weights(surd):
    surd("train", MODEL, *DATA, *OUT)
    again = ["train", MODEL, *DATA, *OUT, "--resume", "--force", "--epochs=2", "--optimizer=sgd"]
    assert "give it as --weights" in surd.error(*again)


def test_resuming_names_what_has_changed(surd):
    plain = ["train", MODEL, *DATA, *OUT, "--resume", "--schedule=linear", "--batch=16"]
    surd(*plain)
    before = contents()
    for arguments, cause in [
        ([*plain, "--lr=0.01"], "--lr was 0.001, and is now 0.01"),
        ([*plain, "--seed=1", "--drop-last"], "--drop-last was not given, and is now given"),
        ([*plain, "--optimizer=sgd"], "--optimizer was adam, and is now sgd"),
        ([*plain, "--epochs=2"], "--schedule-steps was 3, and is now 6"),
        (["train", MODEL.replace("0.2", "0.3"), *plain[2:]], "the program was"),
    ]:
        assert cause in surd.error(*arguments)
    save_data(48, seed=1)
    assert "the input 'x' was float32 (48, 4) with checksum" in surd.error(*plain)
    assert contents() == before
    done = surd.run(*plain[:-1], "--batch=24", "--epochs=3", "--force", "--json")
    assert b"continuing with changes" in done.stderr
    assert json.loads(done.stdout)["steps"] == 3 + 2 * 2


def test_resuming_spares_a_log_of_something_else(surd):
    surd(*TRAIN)
    Path(FILES[1]).write_text("my notes\n" * 99)
    assert "log.csv is not the log" in surd.error(*TRAIN, "--epochs=2", "--resume")
    assert Path(FILES[1]).read_text() == "my notes\n" * 99
    Path(FILES[1]).unlink()
    surd(*TRAIN, "--epochs=2", "--resume")
    assert Path(FILES[1]).read_text().startswith("kind,epoch,step,lr,loss,accuracy,val_loss")


def test_a_step_that_is_not_finite_ends_the_run_and_keeps_the_checkpoint(surd):
    program = "p = param((), init=7.5)\nroot = sqrt(p)\nloss = p + 0 * root * mean(x)"
    arguments = ["train", program, DATA[0], *OUT, "--optimizer=sgd", "--lr=1", "--batch=16"]
    surd(*arguments, "--epochs=2")
    good = take_contents()
    done = surd.run(*arguments, "--epochs=9")
    assert done.returncode == 1
    for part in [b"epoch 3, batch 3: ", b"sqrt", b"line 2", b"as it was after step 6"]:
        assert part in done.stderr
    assert [contents()[name] == good[name] for name in FILES] == [True, True, False]


@pytest.mark.parametrize(
    ("dtype", "loss", "options", "name"),
    [
        ("float16", "-p", "--optimizer=sgd --lr=4e4", "p"),
        ("bfloat16", "-p", "--optimizer=sgd --lr=2e38", "p"),
        ("float64", "p", "--optimizer=sgd --lr=1e308", "p"),
        ("float32", "p * 1.5e19", "--optimizer=adagrad", "surd.adagrad.sum.p"),
    ],
)
@pytest.mark.parametrize("at", [0, 4])
def test_an_update_that_overflows_is_not_saved(surd, dtype, loss, options, name, at):
    program = f"p = param(5, dtype={dtype}); low = state((), init=-inf); loss = ({loss})[{at}]"
    arguments = ["train", program, "-o", FILES[0], *options.split()]
    surd(*arguments, "--steps=1")
    good = Path(FILES[0]).read_bytes()
    done = surd.run(*arguments, "--steps=2", "--resume")
    assert (done.returncode, Path(FILES[0]).read_bytes()) == (1, good)
    assert f"not saved: '{name}' holds inf or NaN\n".encode() in done.stderr
    assert done.stderr.endswith(b"as it was after step 1\n")


def test_a_validation_that_fails_costs_no_training(surd):
    np.save("bad.npy", np.full(48, 3))
    train = ["train", MODEL, *DATA, "-o", FILES[0], "--batch=16", "--validate", DATA[0]]
    assert "validation: " in surd.error(*train, "--validate=y=bad.npy")
    assert saved_batches() == 3
    report = surd.json(*train, "--validate", DATA[1], "--resume")
    assert (report["epochs"], report["median_us"]) == (1, None)
    assert report["validation"]["loss"] > 0


def test_a_checkpoint_that_cannot_be_written_leaves_the_last(surd):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    surd(*TRAIN)
    before = contents()[FILES[0]]
    done = surd.run(*TRAIN, "--resume", "--epochs=2", preexec_fn=limit_files)
    assert (done.returncode, contents()[FILES[0]]) == (1, before)
    assert b"m.safetensors: cannot write" in done.stderr
    assert not list(Path().glob(".*"))
