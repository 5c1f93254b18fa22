"""The parts of `make bench` that need no peer."""

import re
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

import chart
import cold_start
import contenders
import cpu_race
import finetune
import libsurd
import models
import numpy as np
import parallel
import pytest
import report
import workloads
from built import COMMAND
from results import ColdStart, Figures, Results, Scaling, Startup
from worker import Worker, WorkerError

ROOT = Path(__file__).parents[2]
LIBRARY = Path(COMMAND[-1]).with_name("libsurd.so")
ROOTS = workloads.Workload("y = sqrt(x); return y", {"x": [1 << 22]}, positive=["x"])


@pytest.mark.parametrize(
    ("file", "tag", "mirror"),
    [
        ("program.h", "options", libsurd.Options),
        ("train.h", "trainer_options", libsurd.TrainerOptions),
    ],
)
def test_the_options_are_the_headers(file, tag, mirror):
    header = (ROOT / "include/surd" / file).read_text()
    struct = header[header.index(f"typedef struct surd_{tag}") : header.index(f"}} surd_{tag}")]
    declared = re.findall(r"^    (?:const )?\w+ \*?(\w+);", struct, re.MULTILINE)
    fields = [name for name, _ in mirror._fields_]
    assert fields == declared[: len(fields)]


@pytest.mark.parametrize("path", [workloads.STANDARD, *ROOT.glob("bench/sweep_*.toml")], ids=str)
def test_workloads_can_be_read(path):
    assert workloads.read(path)


def test_a_workloads_own_tolerance_holds_in_any_dtype():
    for dtype, usual in [("float16", 4e-3), ("float32", 2e-5), ("float64", 1e-11)]:
        assert workloads.Workload("", {}, dtype).tolerance == usual
        assert workloads.Workload("", {}, dtype, rtol=1e-7).tolerance == 1e-7


def test_mistakes_in_choosing_workloads_are_named(tmp_path):
    standard, own = workloads.STANDARD, tmp_path / "own.toml"
    assert list(cpu_race.choose([standard], "sqrt$")) == ["core-sqrt", "core-rsqrt"]
    assert list(cpu_race.choose([], "mlp")) == ["step-mlp", "train-mlp"]
    for files, pattern, complaint in [
        ([standard], "(", "--only"),
        ([standard], "nothing", "no workload"),
        ([standard, standard], "mlp", "two workloads are called step-mlp"),
        ([own], "", "own.toml: .*No such file"),
    ]:
        with pytest.raises(SystemExit, match=complaint):
            cpu_race.choose(files, pattern)
    for text, complaint in [("[a", "own.toml"), ('[a]\nprogam = "x"', "own.toml: .*progam")]:
        own.write_text(text)
        with pytest.raises(SystemExit, match=complaint):
            cpu_race.choose([own], "")


def test_a_time_needs_right_results(tmp_path):
    right, reference = np.sqrt(ROOTS.arrays()["x"].astype(np.float64)), str(tmp_path / "r.npz")
    with closing(Worker(contenders.SURD, tmp_path)) as worker:
        worker.ask("open", contenders.SURD, str(LIBRARY))
        for wrong in [right * 1.0001, right[1:], np.where(right > 1.4, np.nan, right)]:
            np.savez(reference, wrong)
            with pytest.raises(WorkerError, match="WrongResultError"):
                worker.ask("enter", asdict(ROOTS), reference)
        np.savez(reference, right)
        facts = worker.ask("enter", asdict(ROOTS), reference)
        # The result's 16 MiB, and not the input's as well, or what the turns before used.
        assert 14 << 20 <= facts["peak_bytes"] < 28 << 20
        assert worker.ask("time", 0.01) > 0


def test_a_time_of_training_needs_right_losses(tmp_path):
    reference = str(tmp_path / "r.npz")
    with closing(Worker(contenders.SURD, tmp_path)) as worker:
        worker.ask("open", contenders.SURD, str(LIBRARY))
        worker.ask("save_losses", "train-mlp", reference)
        assert worker.ask("enter_training", "train-mlp", reference)["first_seconds"] > 0
        np.savez(reference, np.load(reference)["arr_0"] * [1, 1, 1, 1, 1.001])
        with pytest.raises(WorkerError, match="WrongResultError"):
            worker.ask("enter_training", "train-mlp", reference)


def test_a_cold_start_counts_the_commands_own_memory(tmp_path):
    model, ballast = models.Mlp(pixels=64, hidden=8), np.ones(1 << 23)
    cold_start.write_files(model, tmp_path)
    peak = cold_start.measure_surd(LIBRARY.parent, model, tmp_path).peak_bytes
    assert 1 << 20 < peak < ballast.nbytes / 2


def test_onednn_abstains_where_it_runs_nothing():
    surd = contenders.make(contenders.WITH_ONEDNN, LIBRARY)
    assert surd.start("y = x + 1; return y", surd.copy({"x": np.ones(3)})).abstains


def made_up(names):
    """surd is twice as fast as the best peer in the first row, and 8 times in the others."""
    racers = [*contenders.PEERS, contenders.SURD]
    results = Results("a <machine>", ["a & b"], 5)
    results.startups = {name: Startup(1, 1 << 20) for name in [*racers, contenders.WITH_ONEDNN]}
    for index, name in enumerate(names):
        times = zip(racers, [30e-6, 8e-6, 20e-6, 1e-6 if index else 4e-6], strict=True)
        rows = results.training if name in models.STANDARD else results.rows
        rows[name] = {racer: Figures(time, 0.25, 3 << 20) for racer, time in times}
    for name in results.training:
        starts = {"PyTorch": ColdStart(2, 400 << 20), "surd": ColdStart(0.05, 40 << 20)}
        results.cold_starts[name] = starts
    return results


def test_the_tables_give_ratios_and_admit_what_is_amiss(tmp_path):
    results = made_up(["core-a", "b|c", "train-mlp"])
    results.rows["core-a"]["torch.compile"].is_scalar = True
    results.failures["d"] = "wrong"
    results.save(tmp_path / "results.json")
    text = report.markdown(Results.load(tmp_path / "results.json"))
    assert "mean is 4.00, and 2.00 on the founding" in text
    assert "scalar code for `core-a`" in text
    assert "do not count: `d`" in text
    assert "| core-a | 30.0 | 8.00 (scalar) | 20.0 | 4.00 | - | 2.00 |" in text
    assert "training the ratio is 8.00 on `train-mlp`" in text
    assert "| train-mlp | 2,000 | 50.0 | 400.0 | 40.0 | 10% |" in text
    assert "| b\\|c | 250 | 250 | 250 | 250 | - |" in text
    assert "| b\\|c | 3.0 | 3.0 | 3.0 | 3.0 | - |" in text


def test_the_chart_is_to_scale_and_its_text_stays_text():
    name = "<script>&"
    svg = ElementTree.fromstring(chart.draw(made_up(["a", name])))
    assert {name, "a <machine>", "a & b", "2.00", "8.00"} <= {element.text for element in svg}
    _, twice, eightfold = (float(e.get("width")) for e in svg if e.get("class") == "ahead")
    assert eightfold == pytest.approx(3 * twice, rel=0.02)


def test_the_python_figures_have_a_part_of_their_own(tmp_path):
    page, manual = tmp_path / "performance.md", (ROOT / "docs/performance.md").read_text()
    page.write_text(manual)
    part = report.python_table({"import": {"JAX": 0.5, "surd": 0.01}})
    report.replace_part(page, report.PYTHON_BEGIN, report.END, part)
    before, _, after = page.read_text().partition(part)
    assert "| import | 500,000 | 10,000 | - | 50.00 |" in part
    assert before == f"{manual.partition(report.PYTHON_BEGIN)[0]}{report.PYTHON_BEGIN}\n\n"
    assert after.endswith(manual.rpartition(report.END)[2])


def test_publishing_replaces_only_its_part_and_only_with_a_whole_run(tmp_path):
    page, manual = tmp_path / "performance.md", (ROOT / "docs/performance.md").read_text()
    page.write_text(manual)
    standard = list(workloads.read(workloads.STANDARD))
    for names in [["core-sqrt"], standard]:
        with pytest.raises(SystemExit, match="whole run"):
            report.publish(made_up(names), page)
    assert page.read_text() == manual
    whole = made_up([*standard, *models.STANDARD])
    for name, case in finetune.STANDARD.items():
        times = {racer: 0.1 if racer == "surd" else 0.15 for racer in case.contenders}
        whole.imported[name] = {
            r: Figures(t, 2, 1 << 20, ready_seconds=1) for r, t in times.items()
        }
    whole.parallel = {name: {"surd": Scaling(0.18, 0.1)} for name in parallel.STANDARD}
    whole.save(tmp_path / "results.json")
    report.publish(Results.load(tmp_path / "results.json"), page)
    text = page.read_text()
    assert text.partition(report.BEGIN)[0] == manual.partition(report.BEGIN)[0]
    assert text.partition(report.END)[2] == manual.partition(report.END)[2]
    assert text.count("| step-mlp |") == 3
    assert text.count("| train-gpt |") == 4
    assert "| minilm-infer: surd | 100 | 1,000 | 2,000 | 1.0 | 1.50 |" in text
    assert "| parallel-gpt: surd | 180 | 100 | 1.80 |" in text
    assert (tmp_path / report.CHART).is_file()
