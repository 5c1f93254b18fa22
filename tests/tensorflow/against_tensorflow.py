"""Against real TensorFlow, which `make tensorflow-check` installs."""

import pytest
from comparison import attempt, check_command, check_library, run
from graphs import SAMPLES, freeze, ints, keras, sample_of, tf, weights

v1 = tf.compat.v1


@pytest.mark.parametrize("name", SAMPLES)
def test_same_results(tmp_path, name):
    sample = SAMPLES[name]()
    check_command(tmp_path, sample)
    check_library(tmp_path, sample)


def test_a_graph_of_tensorflow_1_before_and_after_freezing(tmp_path):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x, labels = (
            v1.placeholder(tf.float32, [None, 4], "x"),
            v1.placeholder(tf.int32, [None], "t"),
        )
        w, b = v1.Variable(weights(4, 3), name="w"), v1.Variable(weights(3), name="b")
        loss = v1.losses.sparse_softmax_cross_entropy(labels, tf.nn.relu(x @ w + b))
        outputs = [y.op.name for y in [loss, *tf.gradients(loss, [w, b])]]
        session.run(v1.global_variables_initializer())
        frozen = v1.graph_util.convert_variables_to_constants(
            session, graph.as_graph_def(), outputs
        )
    sample = sample_of(frozen, {"x": tf.TensorSpec([None, 4]), "t": ints(None)}, outputs)
    check_command(tmp_path, sample)
    check_library(tmp_path, sample)
    done = attempt(tmp_path, graph.as_graph_def().SerializeToString(), sample.runs[0][0])
    assert "The graph is not frozen" in done.stderr


def test_a_saved_model_before_and_after_freezing(tmp_path):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3, "relu")])
    model.export(tmp_path / "saved", verbose=False)
    assert "it is a SavedModel" in run("show", tmp_path / "saved" / "saved_model.pb").stderr
    loaded = tf.saved_model.load(str(tmp_path / "saved"))
    frozen = freeze(loaded.signatures["serving_default"])
    specs = {frozen.inputs[0].op.name: tf.TensorSpec([None, 4])}
    check_command(tmp_path, sample_of(frozen.graph.as_graph_def(), specs, ["Identity"]))
    assert "15 numbers would train" in run("show", tmp_path / "graph.pb").stdout


@pytest.mark.parametrize("name", ["MobileNetV3Small", "EfficientNetB0", "ResNet50", "Xception"])
def test_a_network_of_keras(tmp_path, name):
    keras.utils.set_random_seed(1)
    model = getattr(keras.applications, name)(weights=None, input_shape=(75, 75, 3), classes=5)
    # With fresh statistics the signal dies out, and without an offset it is chaotic.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.beta.assign(tf.ones_like(layer.beta))
    model(weights(8, 75, 75, 3), training=True)
    specs = {"x": tf.TensorSpec([None, 75, 75, 3], name="x")}
    frozen = freeze(tf.function(model).get_concrete_function(specs["x"]))
    check_library(tmp_path, sample_of(frozen.graph.as_graph_def(), specs, ["Identity"]))
