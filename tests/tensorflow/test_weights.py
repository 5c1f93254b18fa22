"""Which constants are weights, and training them."""

import json

import numpy as np
import pytest
from comparison import compare, evaluate, load_recordings, run
from wire import const, const_of, node, placeholder

SAMPLES = load_recordings()


def weights_of(folder, graph, *options):
    """For each, True if it trains, or else what it is taken for."""
    (folder / "graph.pb").write_bytes(graph)
    done = run("show", folder / "graph.pb", "--only", "model", "--json", *options)
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)["model"]["weights"]
    return {row["name"]: row["trains"] or row.get("looks_like") for row in rows}


def test_only_what_was_a_variable_trains_if_anything_was(tmp_path):
    graph = placeholder("x", [None, 2]) + const("w", [2, 3]) + const("t", 2) + const("c", [4, 5])
    graph += const_of("zeros", "float32", [2], b"") + const("axis", 0, "int32")
    graph += node("sum", "AddN", "a", "c", "zeros") + node("y", "Cumsum", "sum", "axis")
    plain = node("a", "Mul", "w", "b") + node("b", "Mul", "x", "t")
    assert weights_of(tmp_path, graph + plain) == {"w": True, "c": True, "zeros": True}
    frozen = node("w/read", "Identity", "w") + node("b/ReadVariableOp", "Identity", "t")
    frozen += node("a", "RealDiv", "b", "w/read") + node("b", "Mul", "x", "b/ReadVariableOp")
    assert weights_of(tmp_path, graph + frozen) == {"w": True, "t": True, "c": "not a variable"}


def test_the_statistics_of_an_unfused_batch_norm_do_not_train(tmp_path):
    graph = SAMPLES["keras_convolutional"].graph
    fates = weights_of(tmp_path, graph, "--train", "*batch_normalization*")
    found = {name.split("/")[2]: fate for name, fate in fates.items() if "batch_norm" in name}
    assert found == {"Cast": "statistics", "Cast_1": "statistics", "Cast_2": True, "Cast_3": True}


@pytest.mark.parametrize("name", ["keras_dense", "keras_convolutional", "keras_attention"])
def test_surds_gradients_of_the_forward_graph_are_tensorflows(tmp_path, name):
    graph, runs = SAMPLES[name]
    inputs, expected = runs[-1]
    trained = [name for name, fate in weights_of(tmp_path, graph).items() if fate is True]
    lines = [f'g{i} = grad(Identity_1, value("{name}"))' for i, name in enumerate(trained)]
    program = "; ".join([*lines, "return " + ", ".join(line.split()[0] for line in lines)])
    gradients = list(evaluate(tmp_path, graph, inputs, "--then", program).values())
    wanted = list(expected.items())[2:]
    assert len(gradients) == len(wanted)
    # The file has the weights in an order of its own.
    for output, want in wanted:
        distances = [abs(g - want).max() if g.shape == want.shape else np.inf for g in gradients]
        compare({output: gradients.pop(np.argmin(distances))}, {output: want})


def test_training_finds_the_weights(tmp_path):
    graph = placeholder("x", [None, 2]) + const("w", [[0.5], [0.25]]) + const("b", [0])
    graph += node("dense/MatMul", "MatMul", "x", "w") + node("y", "BiasAdd", "dense/MatMul", "b")
    x = np.random.default_rng(0).standard_normal((16, 2), np.float32)
    (tmp_path / "line.pb").write_bytes(graph)
    np.savez(tmp_path / "data.npz", x=x, t=x @ np.float32([[2], [-3]]) + 1)
    data = [f"{name}={tmp_path}/data.npz:{name}" for name in "xt"]
    tuned = tmp_path / "tuned.safetensors"
    options = ["--optimizer", "sgd", "--lr", "0.2", "--steps", "200", "-o", tuned]
    done = run("train", tmp_path / "line.pb", *data, "--then", "mse_loss(y, t)", *options)
    assert done.returncode == 0, done.stderr
    y = evaluate(tmp_path, graph, {"x": np.float32([[1, 1], [0, 0]])}, "--weights", tuned)["y"]
    np.testing.assert_allclose(y, [[0], [1]], atol=1e-4)
