"""What `surd train` computes and reports, and predicting from its result."""

import csv
import json
import os
import pty
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

LINE = """
w = param((3,), init="ones", dtype=float64)
b = param((), dtype=float64)
guess = x @ w + b
loss = mean((guess - y) ** 2)
error = abs(guess - y)
return loss, error
"""
DATA = ["x=data.npz:x", "y=data.npz:y"]
TRAIN = ["train", LINE, *DATA, "--batch", "4"]
OUT = ["-o", "m.safetensors"]
X = np.random.default_rng(0).normal(size=(10, 3))
Y = X @ [1, -2, 0.5] + 3


@pytest.fixture(autouse=True)
def data(surd):
    np.savez("data.npz", x=X, y=Y)


def weights(surd, *names):
    return surd.arrays(LINE, "--weights", OUT[1], "--outputs", ",".join(names)).values()


def test_it_learns_and_eval_predicts_without_the_labels(surd):
    settings = ["--optimizer", "sgd", "--lr", "0.1", "--epochs", "150", "--save-every", "999"]
    report = surd.json(*TRAIN, *OUT, *settings)
    assert (report["epochs"], report["steps"], report["interrupted"]) == (150, 450, False)
    assert report["training"]["loss"] < 1e-9
    assert report["median_us"] > 0 < report["kernels"]
    guess = surd.arrays(LINE, "x=[[1.0, 1, 2]]", "--weights", OUT[1], "--outputs", "guess")
    np.testing.assert_allclose(guess["guess"], [3], atol=1e-4)
    np.testing.assert_allclose(float(surd("eval", "sum(w) + b", "--weights", OUT[1])), 2.5, 1e-4)


def test_means_weigh_a_short_batch_by_its_size(surd):
    error = X.sum(axis=1) - Y

    def means(rows):
        return pytest.approx(
            {"loss": np.mean(error[rows] ** 2), "error": np.mean(abs(error[rows]))}
        )

    assert surd.json(*TRAIN, "--lr", "0")["training"] == means(slice(10))
    assert surd.json(*TRAIN, "--lr=0", "--no-shuffle", "--drop-last")["training"] == means(slice(8))
    held = surd.json(*TRAIN, "--lr=0", "--holdout", "0.5")
    assert (held["training"], held["validation"]) == (means(slice(5)), means(slice(5, 10)))
    np.savez("other.npz", x=X[3:], y=Y[3:])
    files = ["--validate", "x=other.npz:x", "--validate=y=other.npz:y"]
    assert surd.json(*TRAIN, "--lr=0", *files)["validation"] == means(slice(3, 10))


def test_training_is_true_only_for_steps_and_constants_are_not_batched(surd):
    np.save("scalar.npy", 100.0)
    then = "phase = where(training, batch, k) + sum(v); return loss, phase"
    inputs = ["batch=1", "k=scalar.npy", "v=[10, 20]", "--holdout", "0.2"]
    report = surd.json(*TRAIN, *inputs, "--then", then)
    assert (report["training"]["phase"], report["validation"]["phase"]) == (31, 130)


def test_without_files_an_epoch_is_one_step(surd):
    program = "p = param((), dtype=float64); return (p - 4) ** 2, p"
    report = surd.json("train", program, "--optimizer=sgd", "--lr=0.25", "--steps=3")
    assert (report["epochs"], report["training"]) == (3, {"loss": 1, "p": 3})


def test_a_programs_own_optimizer_is_the_one_that_runs(surd):
    program = "p = param(()); sgd(p, lr=2); return p"
    assert surd.json("train", program, "--steps=3")["training"] == {"loss": -4}
    for option in ["--lr", "--accumulate", "--warmup"]:
        message = surd.error("train", "unused = param(2);" + program, option, "5")
        assert f"{option} would have no effect" in message
    mixed = ["train", "p = param(()); q = param(()); sgd(p, lr=2); return p + q", "--steps=2"]
    assert surd.json(*mixed, "--freeze=q")["training"] == {"loss": -2}
    done = surd.run(*mixed, "--optimizer=sgd", "--lr=5", "--json")
    assert b"updates itself, such as 'p'" in done.stderr
    assert json.loads(done.stdout)["training"] == {"loss": -7}


def test_a_parameter_that_no_gradient_reaches_is_left_alone(surd):
    pair = "a = param(2, init='ones'); b = param(2, init='ones'); held = stop_gradient(b)\n"
    surd("train", pair + "sum(a * held)", *OUT, "--optimizer=sgd", "--lr=1", "--weight-decay=1")
    assert surd("eval", "concat([a, b])", "--weights", OUT[1]) == "[-1. -1.  1.  1.]\n"
    rivals = pair + "sgd(sum(a * held), 1); sgd(sum(a * b), 2); return sum(a), sum(b)"
    assert list(surd.json("train", rivals, "--steps=2")["training"].values()) == [0, -2]
    assert "no parameter" in surd.error("train", pair + "mean(argmax(a) == 1) + sum(held)")


def test_a_table_is_data_even_if_its_held_out_numbers_are_whole(surd):
    Path("a.csv").write_text("u,v,w,y\n1.5,0,0,0.5\n0,,0,7\n0,0.5,2.5,0\n")
    Path("b.csv").write_text("u,v,w,y\n1,2,3,1\n")
    files = ["x=a.csv:u:w", "y=a.csv:y", "--validate", "x=b.csv:u:w", "--validate", "y=b.csv:y"]
    done = surd.run("train", LINE, *files, "--lr=0", "--json")
    report = json.loads(done.stdout)
    assert (report["training"]["loss"], report["validation"]["loss"]) == (5, 25)
    assert done.stderr.count(b"a.csv: leaving out 1 row") == 1


def test_the_seed_decides_the_order_and_the_initial_values(surd):
    def trained(*options):
        surd(*TRAIN, *OUT, "--force", *options)
        return tuple(*weights(surd, "w"))

    assert trained("--seed=1") == trained("--seed=1", "--threads=3") != trained("--seed=2")
    assert trained("--seed=1", "--no-shuffle") == trained("--seed=2", "--no-shuffle")
    drawn = [
        surd.run("eval", "w = param((2, 2))", *seed) for seed in [[], ["--seed=0"], ["--seed=1"]]
    ]
    assert drawn[0].stdout == drawn[1].stdout != drawn[2].stdout
    assert [b"untrained values for 'w'" in done.stderr for done in drawn] == [True, False, False]


def test_weights_start_a_run_and_a_new_head_trains_alone(surd):
    np.savez("start.npz", w=np.float32([1, -2, 0.5]), b=1.0, unused=[1, 2])
    then = ["--then", "c = param((), dtype=float64); new = mean((value('guess') + c - y) ** 2)"]
    options = ["--weights=start.npz", "--freeze=w,b", "--optimizer=sgd", "--lr=0.5", "--steps=1"]
    done = surd.run(*TRAIN, *OUT, *then, *options)
    assert b"start.npz lacks 'c', which will start untrained" in done.stderr
    got = surd.arrays("return w, b, c", "--weights", OUT[1])
    np.testing.assert_allclose([*got["w"], got["b"], got["c"]], [1, -2, 0.5, 1, 2])


def test_eval_never_makes_up_a_parameter_that_the_weights_lack(surd):
    np.savez("part.npz", w=np.ones(3))
    np.savez("wrong.npz", w=np.ones(4), b=0.0)
    assert "part.npz lacks 'b'" in surd.error("eval", LINE, *DATA, "--weights=part.npz")
    assert surd("eval", LINE, "--weights=part.npz", "--outputs=w") == "[1. 1. 1.]\n"
    message = surd.error("eval", LINE, *DATA, "--weights=wrong.npz")
    assert "'w' is float64 (4,), but the program declares float64 (3,)" in message
    assert "lacks 'b', which is frozen" in surd.error(*TRAIN, "--weights=part.npz", "--freeze=b")
    assert "has nothing that the program uses" in surd.error(*TRAIN, "--weights=data.npz")


def test_show_takes_parameters_and_a_step_of_training(surd):
    shapes = ["show", LINE, "x=float64[4,3]", "y=float64[4]"]
    assert surd.json(*shapes)["kernels"] < surd.json(*shapes, "--optimizer", "adam")["kernels"]
    profile = surd.json(*TRAIN, "--profile")
    assert sum(row["kernel_count"] for row in profile["profile"]) == profile["kernels"]


def test_widening_a_parameter_is_warned_of(surd):
    program = "w = param((3,))\nloss = sum((FEATURES @ w) ** 2)"
    wide, narrow = (
        surd.run("train", program.replace("FEATURES", x), DATA[0]) for x in ("x", "float32(x)")
    )
    assert re.search(rb"warning: line 2: .* widens the float32 parameter 'w'", wide.stderr)
    assert (wide.returncode, b"warning" in narrow.stderr) == (0, False)


def test_the_log_has_the_same_rows_in_either_format(surd):
    options = ["--steps=5", "--holdout=0.1", "--log-every=2", "--warmup=4", "--lr=0.5"]
    report = surd.json(*TRAIN, *options, "--log=log.jsonl")
    lines = surd(*TRAIN, *options, "--log=log.csv").splitlines()
    rows = [json.loads(line) for line in Path("log.jsonl").read_text().splitlines()]
    assert [tuple(row.values())[:4] for row in rows] == [
        ("steps", 1, 2, 0.25),
        ("epoch", 1, 3, 0.375),
        ("steps", 2, 4, 0.5),
        ("epoch", 2, 5, 0.5),
    ]
    assert (rows[0]["val_loss"], rows[-1]["val_error"]) == (None, report["validation"]["error"])
    texts = [{key: str(value or "") for key, value in row.items()} for row in rows]
    assert list(csv.DictReader(Path("log.csv").read_text().splitlines())) == texts
    assert lines[0].startswith(f"epoch 1/2  step 3  loss {rows[1]['loss']:#.4g}  error ")
    assert re.search(r"val_loss .* rows/s  \d+:\d\d left$", lines[0])


def read_plot(path="plot.svg"):
    """Its texts, and each line's points."""
    svg = ElementTree.parse(path).getroot()
    lines = [e.get("d") for e in svg if e.get("class", "").startswith("line") and "L" in e.get("d")]
    points = [np.array(re.findall(r"[ML](\S+) ([^ML]+)", line), float) for line in lines]
    return [e.text for e in svg if e.tag.endswith("text")], points


def test_the_plot_is_to_scale_and_its_text_stays_text(surd):
    name = b"<b>&\xff\x01.surd"
    program = "p = param((), dtype=float64); é = 1e300 * p; return (p - 4) ** 2, é"
    Path(os.fsdecode(name)).write_text(program)
    surd("train", name, "--optimizer=sgd", "--lr=0.25", "--steps=9", "--plot=plot.svg")
    texts, (loss, metric) = read_plot()
    assert {"<b>&\ufffd\ufffd.surd", "loss", "é", "step", "0.01", "1e+300"} <= set(texts)
    # The loss falls by a factor each step, so on its logarithmic axis it is straight.
    assert abs(np.diff(loss, 2, axis=0)).max() < 0.21 < 20 < np.diff(loss, axis=0).min()
    rises = -np.diff(metric[:4, 1])
    np.testing.assert_allclose(rises[:-1] / rises[1:], 2, rtol=0.02)


def test_the_plot_stays_small_and_memory_flat(surd):
    def resident(process):
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1])

    if len(surd.command) > 1 or "ASAN_OPTIONS" in os.environ:
        pytest.skip("an emulator's or a sanitizer's own memory would count")
    program = "p = param((), dtype=float64); return (p - mean(x)) ** 2"
    np.save("x.npy", np.arange(10000.0))
    options = ["--batch=1", "--epochs=99", "--plot=plot.svg", "--log=log.csv", "--log-every=500"]
    command = [*surd.command, "train", program, "x=x.npy", *OUT, *options]
    sizes = []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while len(sizes) < 12 and process.stdout.readline():
            sizes.append(resident(process))
        process.terminate()
    assert sizes[11] - sizes[1] < 700, "8 bytes for each of 100,000 steps would show"
    assert 128 <= len(read_plot()[1][0]) <= 256


def test_only_a_terminal_gets_a_bar(surd):
    assert not re.search(b"[\r\033]", surd.run(*TRAIN, *OUT).stderr)
    ours, theirs = pty.openpty()
    done = surd.run(*TRAIN, "--epochs=2", stderr=theirs, env=os.environ | {"TERM": "xterm"})
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert re.search(r"\repoch 1/2 \[=+ +\] 1/3  loss \S+  \S+ rows/s  \d+:\d\d left\033\[K", shown)
    assert shown.endswith("\r\033[K")
    assert done.stdout.count(b"\n") == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--optimizer lion", "there is no optimizer 'lion'"),
        ("--lr 1,5", "--lr takes a number"),
        ("--lr -1", "must be finite and not negative"),
        ("--momentum 0.9", "--momentum: adam has no setting"),
        ("--batch 0", "whole number from 1"),
        ("--seed 18446744073709551616", "whole number from 0"),
        ("--drop-last=1", "takes no value"),
        ("--schedule sine", "sine"),
        ("--schedule-gamma 0.5", "only for step and exponential"),
        ("--schedule-steps 5", "only for linear and cosine"),
        ("--holdout 1", "between 0 and 1"),
        ("--holdout 0.5 --validate x=x.npy", "either"),
        ("--validate x=a.npy y=b.npy", "its own --validate"),
        ("--resume", "needs -o"),
        ("-o m.npz", "-o writes .safetensors"),
        ("--log log.txt", ".csv or .jsonl"),
        ("--log-every 5", "needs --log"),
        ("--plot loss.png", ".svg"),
        ("--repeat 2", "an option of eval"),
    ],
)
def test_bad_usage_exits_with_2(surd, options, cause):
    assert cause in surd.error("train", LINE, *DATA, *options.split(), code=2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sum(x)", DATA[0]], "surd: the loss has a gradient for no parameter"),
        ([LINE, *DATA, "--outputs", "b,loss"], "'loss' is not the first value"),
        (["w = param(3); adam(sum(w))", "--freeze", "w"], "the program updates 'w' itself"),
        ([LINE, *DATA, "--outputs", "guess"], "scalar"),
        ([LINE, *DATA, "--freeze", "v*"], "v*"),
        ([LINE, DATA[0], "y=odd.npz:short"], "'x' has 10 rows, but 'y' has 9"),
        ([LINE, DATA[0], "y=odd.npz:empty"], "'y' has no rows"),
        ([LINE, *DATA, "--holdout", "0.99"], "no row to train on"),
        ([LINE, *DATA, "--validate", DATA[0]], "add --validate y=FILE"),
        ([LINE, *DATA, "--validate", "z=data.npz:x"], "'z' must be a file"),
        ([LINE, *DATA, "--validate", "x=data.npz:y"], "but for training it is float64 (10, 3)"),
        ([LINE, *DATA, "--then", "lr = 1; return loss, lr", "--log", "l.csv"], "column 'lr'"),
    ],
)
def test_bad_input_exits_with_1_and_leaves_no_file(surd, arguments, cause):
    np.savez("odd.npz", short=Y[1:], empty=Y[:0])
    assert cause in surd.error("train", *arguments, *OUT)
    assert sorted(path.name for path in Path().iterdir()) == ["data.npz", "odd.npz"]
