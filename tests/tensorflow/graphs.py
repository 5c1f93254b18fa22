"""Graphs that real TensorFlow builds, each with TensorFlow's results at two batch sizes.

Run this file to write them to recordings.npz.xz, which the tests without TensorFlow read.
"""

import os

# Only through oneDNN does TensorFlow have NCHW and dilated gradients on a CPU.
os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "1"}

import keras
import numpy as np
import tensorflow as tf
from comparison import Sample, save_recordings
from tensorflow.python.framework import convert_to_constants

# An unknown first dimension takes each of these in turn. Any other takes it plus 4.
BATCHES = (1, 3)
SAMPLES = {}
raw, nn, layers = tf.raw_ops, tf.nn, keras.layers
freeze = convert_to_constants.convert_variables_to_constants_v2


def spec(given):
    return given if isinstance(given, tf.TensorSpec) else tf.TensorSpec(given)


def ints(*shape, dtype=tf.int32):
    """An input of 0, 1 and 2."""
    return tf.TensorSpec(shape, dtype)


def feeds_for(specs, batch):
    random, feeds = np.random.default_rng(batch), {}
    for name, given in specs.items():
        shape = [batch + 4 * bool(i) if n is None else n for i, n in enumerate(given.shape)]
        is_float = given.dtype.is_floating
        numbers = random.standard_normal(shape) if is_float else random.integers(0, 3, shape)
        feeds[name] = np.asarray(numbers).astype(given.dtype.as_numpy_dtype)
    return feeds


def sample_of(graph_def, specs, outputs):
    runs = []
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        for batch in BATCHES:
            feeds = feeds_for(specs, batch)
            results = session.run(
                [f"{name}:0" for name in outputs], {f"{name}:0": x for name, x in feeds.items()}
            )
            runs.append((feeds, dict(zip(outputs, map(np.asarray, results), strict=True))))
    return Sample(graph_def.SerializeToString(), runs)


def case(*, gradients=True, **given):
    """Registers a function of placeholders. Its results get tf.gradients by the float inputs."""
    specs = {name: spec(shape) for name, shape in given.items()}

    def make(function):
        with tf.Graph().as_default() as graph:
            inputs = {n: tf.compat.v1.placeholder(s.dtype, s.shape, n) for n, s in specs.items()}
            results = list(function(**inputs))
            floats = [x for x in inputs.values() if x.dtype.is_floating]
            for y in [y for y in results if gradients and y.dtype.is_floating]:
                # The cosine gives each element a seed of its own.
                found = tf.gradients(y, floats, tf.cos(y))
                results += [tf.convert_to_tensor(dx) for dx in found if dx is not None]
            outputs = [tf.identity(y, f"out{i}").op.name for i, y in enumerate(results)]
        return sample_of(graph.as_graph_def(), specs, outputs)

    return lambda function: SAMPLES.update({function.__name__: lambda: make(function)})


def keras_case(*, training=False, **given):
    """Registers a classifier, frozen with its loss and the gradient of every weight."""
    specs = {name: spec(shape) for name, shape in given.items()} | {"labels": ints(None)}

    def make(function):
        keras.utils.set_random_seed(1)
        first = specs["x"]
        x = keras.Input(first.shape[1:], dtype=first.dtype.name)
        model = keras.Model(x, function(x))
        for weight in model.weights:
            weight.assign(weight + np.random.uniform(0.05, 0.2, weight.shape))

        @tf.function(autograph=False)
        def step(x, labels):
            with tf.GradientTape() as tape:
                y = model(x, training=training)
                loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(labels, y))
            found = tape.gradient(loss, model.trainable_variables)
            return [y, loss, *map(tf.convert_to_tensor, found)]

        named = [tf.TensorSpec(s.shape, s.dtype, name) for name, s in specs.items()]
        frozen = freeze(step.get_concrete_function(*named))
        return sample_of(frozen.graph.as_graph_def(), specs, [y.op.name for y in frozen.outputs])

    return lambda function: SAMPLES.update({function.__name__: lambda: make(function)})


def weights(*shape):
    return tf.constant(np.random.default_rng(shape).standard_normal(shape), tf.float32)


def positive(x):
    return x * x + 0.5


@case(x=(None, 3))
def functions(x):
    anywhere = (
        "Abs Asinh Atan Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Neg OnesLike Relu Rint Round "
        "Selu Sigmoid Sign Sin Sinh Softplus Softsign Square StopGradient Tanh ZerosLike"
    )

    def apply(name, operand):
        node = tf.compat.v1.get_default_graph().create_op(name, [operand])
        return node.outputs[0]

    yield from (apply(name, x) for name in anywhere.split())
    yield from (apply(n, positive(x)) for n in ("Inv", "Log", "Log1p", "Reciprocal", "Rsqrt"))
    yield from (apply(n, tf.tanh(x) / 2) for n in ("Acos", "Asin", "Atanh", "Tan"))
    yield from (tf.acosh(positive(x) + 1), nn.relu6(x * 6), nn.leaky_relu(x, 0.3), nn.gelu(x))
    yield from (raw.EluGrad(gradients=x, outputs=nn.elu(x)), raw.InvGrad(y=x, dy=x * x))
    yield raw.SeluGrad(gradients=x, outputs=nn.selu(x))
    yield from (tf.sqrt(positive(x)), nn.silu(x), nn.l2_loss(x), tf.clip_by_value(x, -0.5, 0.5))
    yield raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=0.5)
    yield from (tf.math.is_nan(x**0.5), tf.math.is_inf(x / 0), tf.math.is_finite(x**0.5))
    yield from map(tf.stop_gradient, (raw.PreventGradient(input=x), raw.GuaranteeConst(input=x)))
    yield tf.debugging.check_numerics(tf.ensure_shape(x, [None, 3]), "x")
    yield from (*tf.identity_n([x, 2 * x]), tf.stop_gradient(raw.Snapshot(input=x)))


@case(x=(None, 3), y=(3,), z=(None, 1))
def binary(x, y, z):
    m = tf.math
    for f in (m.add, m.subtract, m.multiply, m.maximum, m.minimum, m.squared_difference, m.atan2):
        yield from (f(x, y), f(z, x))
    yield from (x / positive(y), positive(x) ** z, x**2, raw.Add(x=x, y=z), x % positive(y))
    yield from (raw.Div(x=x, y=positive(z)), x // positive(y), tf.add_n([x, x * x, x + z]))
    for f in (m.divide_no_nan, m.multiply_no_nan):
        yield f(x, tf.round(y) * [0, 1, 1])
    yield from (m.xlogy(nn.relu(x), positive(y)), m.xdivy(nn.relu(x), positive(y)))
    yield from (m.xlog1py(nn.relu(x), positive(y)), tf.stop_gradient(raw.Mod(x=x, y=y)))
    yield from (x > y, x >= z, x < y, x <= z, tf.equal(x, x), tf.not_equal(x, z))
    yield from ((x > 0) & (z > 0), (x > 0) | (z > 0), ~(x > 0), tf.where(x > 0, y, z))
    yield tf.compat.v1.where(x > 0, x, x * y)
    yield tf.compat.v1.where(z[:, 0] > 0, x, x * y)


@case(i=ints(None, 3), x=(None, 3))
def integers(i, x):
    a, b = 5 * i - 4, tf.constant([3, -3, 2])
    yield from (a // b, a % b, raw.Div(x=a, y=b), raw.Mod(x=a, y=b), a**2, tf.abs(a))
    yield from (tf.truncatediv(a, b), tf.truncatemod(a, b), tf.reduce_sum(a), tf.cumsum(a, 1))
    yield from (tf.reduce_mean(a, 1), tf.reduce_prod(a, 1), tf.reduce_max(a, 0))
    yield from (tf.cast(x * 3, t) for t in (tf.int32, tf.int64, tf.bool, tf.float64, tf.half))
    yield from (tf.cast(i, tf.float32) * x, tf.reduce_any(a > 0, 1), tf.reduce_all(a > 0))


def roots(dtype):
    def function(x, dy):
        y = positive(x)
        return raw.SqrtGrad(y=y, dy=dy), raw.RsqrtGrad(y=y, dy=dy), tf.sqrt(y), tf.math.rsqrt(y)

    function.__name__ = f"roots_{dtype.name}"
    given = tf.TensorSpec((None, 5), dtype)
    case(x=given, dy=given, gradients=dtype.size > 2)(function)


for float_type in (tf.half, tf.bfloat16, tf.float32, tf.float64):
    roots(float_type)


@case(x=(None, 3, 4))
def reductions(x):
    for f in (tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min):
        yield from (f(x), f(x, 0), f(x, -1, keepdims=True), f(x, [0, 2]), f(x, []))
    yield from (tf.reduce_prod(x, 1), tf.reduce_logsumexp(x, 1), *nn.moments(x, [0, 1]))
    yield from (tf.argmax(x, 1), tf.argmin(x, -1, tf.int32), nn.softmax(x), nn.log_softmax(x, 1))
    yield from (tf.cumsum(x, 1, exclusive=True, reverse=True), nn.l2_normalize(x, -1))
    yield from nn.top_k(x, 2)


@case(a=(None, 3), b=(3, 3), c=(None, 2, 3))
def products(a, b, c):
    yield from (a @ b, tf.matmul(a, b, transpose_b=True), tf.matmul(a, a, transpose_a=True))
    yield from (c @ b, tf.matmul(c, c, adjoint_a=True), raw.BatchMatMul(x=c, y=c, adj_y=True))
    yield from (tf.einsum("nij,jk->nik", c, b), tf.einsum("...j,nj->...n", b, a))
    yield raw.BatchMatMulV3(x=c, y=b, Tout=tf.float32)
    yield from (tf.tensordot(c, b, 1), nn.bias_add(c, b[0]), tf.linalg.band_part(c, 0, 1))


@case(x=(None, 3, 4), y=(None, 2, 4))
def shapes(x, y):
    n = tf.shape(x)[0]
    yield from (tf.shape(x), tf.size(x), tf.shape(x, tf.int64), raw.Rank(input=x))
    yield from (*tf.shape_n([x, y]), tf.range(n), tf.range(2 * n, 0, -2), tf.range(0.5, 2, 0.5))
    yield from (tf.reshape(x, [-1, 12]), tf.reshape(x, [n * 2, -1]), tf.fill([n, 2], x[0, 0, 0]))
    yield from (tf.expand_dims(x, -2), tf.squeeze(x[:, :1], 1), tf.squeeze(x[:1][0, :1]))
    yield from (tf.transpose(x), tf.transpose(x, [1, 0, 2]), tf.tile(x, [2, 1, 3]))
    yield from (tf.tile(x[0], [n, 1]), tf.broadcast_to(x[:, :1], [2, n, 5, 4]), tf.reverse(x, [0]))
    yield from (tf.concat([x, y, x], 1), tf.concat([x, x], 0), tf.concat([x, x], -1))
    yield from (tf.stack([x, x * x], 1), *tf.unstack(x, axis=1), *tf.split(x, 2, 2))
    yield from (
        raw.Concat(concat_dim=1, values=[y, x]),
        tf.tile(x[..., None, None], [1, 2, 1, 3, 1]),
    )
    yield from (*tf.split(x, [1, -1], 1), x / tf.cast(n, tf.float32))
    yield tf.broadcast_dynamic_shape(tf.shape(x), [3, 1])
    for other in (tf.shape(x), [1, 3, 4], [3, 1], []):
        yield from raw.BroadcastGradientArgs(s0=tf.shape(x), s1=other)
    yield from (tf.range(0, 0.3, 0.1), tf.range(tf.cast(n, tf.float32)), tf.range(0, 0.7, 0.1))
    yield from (tf.pad(x, [[1, 0], [0, 2], [1, 1]], constant_values=c) for c in (0, 1.5))
    for mode in ("REFLECT", "SYMMETRIC"):
        yield tf.pad(x, [[0, 0], [1, 2], [2, 1]], mode)


@case(x=(None, 3, 4))
def slices(x):
    n = tf.shape(x)[0]
    yield from (x[0], x[-1, 1], x[:, 1:], x[..., ::-2], x[:, None, ..., 1, None], x[n - 1 :])
    yield tf.stop_gradient(x[:, tf.argmax(x[0, :, 0], output_type=tf.int32)])
    yield from (x[::-1, -1:0:-1], x[:, 5:], x[: n // 2], tf.slice(x, [0, 1, 1], [-1, 2, -1]))


@case(x=(None, 3, 4), table=(3, 2), i=ints(None, 2), j=ints(None, dtype=tf.int64))
def indexing(x, table, i, j):
    yield from (tf.gather(table, i), tf.gather(x, [2, 0, 2], axis=1), tf.gather(x, 1, axis=-1))
    yield from (tf.stop_gradient(tf.gather(x, i, batch_dims=1)), nn.embedding_lookup(table, j))
    yield raw.Gather(params=table, indices=j)
    yield from (tf.one_hot(i - 1, 3), tf.one_hot(j, 2, 5.0, -1.0, axis=0))
    yield from (tf.math.unsorted_segment_sum(x, j - 1, 4), tf.gather_nd(x[0], i))
    yield from (tf.scatter_nd(i, x[:, 0, 0], [3, 3]), tf.math.invert_permutation([2, 0, 1]))
    yield tf.dynamic_stitch([[0, 2], [1, 2]], [table[:2], table[1:] * 2])


@case(x=(None, 3), t=(None, 3), labels=ints(None))
def losses(x, t, labels):
    yield nn.sparse_softmax_cross_entropy_with_logits(labels, x)
    yield nn.softmax_cross_entropy_with_logits(nn.softmax(t), x)
    yield nn.sigmoid_cross_entropy_with_logits(tf.sigmoid(t), x)
    yield tf.reduce_mean(tf.square(x - t))


@case(x=(None, 3), w=(3, 2), labels=ints(None), gradients=False)
def sixteen_bits(x, w, labels):
    for dtype in (tf.half, tf.bfloat16):
        narrow = tf.cast(w, dtype)
        logits = nn.bias_add(tf.cast(x, dtype) @ narrow, narrow[0])
        y = tf.sqrt(positive(tf.tanh(logits))) * tf.math.rsqrt(positive(tf.sigmoid(logits)))
        loss = raw.SparseSoftmaxCrossEntropyWithLogits(features=y, labels=labels % 2)
        yield from (y, *loss, *tf.gradients(tf.reduce_mean(y), narrow))


@case(x=(None, 6, 5, 4), w=(3, 2, 4, 2))
def convolutions(x, w):
    for padding in ("SAME", "VALID"):
        yield from (nn.conv2d(x, w, stride, padding) for stride in (1, 2, [3, 1]))
        yield from (nn.depthwise_conv2d(x, w, [1, s, s, 1], padding) for s in (1, 2))
        yield nn.conv2d_transpose(nn.conv2d(x, w, 2, padding), w, tf.shape(x), 2, padding)
    yield nn.conv2d(x, w, 1, [[0, 0], [2, 0], [1, 3], [0, 0]])
    yield from (nn.conv2d(x, w, 1, "SAME", dilations=2), nn.conv1d(x[:, 0], w[0], 2, "SAME"))
    yield nn.depthwise_conv2d(x, w, [1, 1, 1, 1], "SAME", dilations=[2, 2])
    yield tf.stop_gradient(nn.conv2d(x, w[:, :, :2], 1, "SAME"))
    yield nn.conv3d(tf.stack([x, x * x], 1), tf.stack([w, -w]), [1, 1, 2, 1, 1], "SAME")


@case(x=(None, None, None, 2), w=(3, 3, 2, 2))
def open_image_sizes(x, w):
    y = nn.max_pool2d(nn.conv2d(x, w, 2, "SAME"), 2, 2, "SAME")
    yield from (y, tf.reduce_mean(y, [1, 2]), nn.avg_pool2d(x, 3, 2, "SAME"))


@case(x=(None, 6, 5, 2))
def pooling(x):
    for padding in ("SAME", "VALID"):
        for f in (nn.max_pool2d, nn.avg_pool2d):
            yield from (f(x, 2, 2, padding), f(x, 3, 2, padding), f(x, [3, 2], 1, padding))
    yield nn.max_pool2d(x, 3, 2, [[0, 0], [1, 1], [0, 2], [0, 0]])
    yield raw.MaxPoolV2(input=x, ksize=[1, 2, 2, 1], strides=[1, 1, 2, 1], padding="SAME")
    yield from (f(tf.stack([x, x * x], 1), 2, 2, "SAME") for f in (nn.max_pool3d, nn.avg_pool3d))


@case(x=(None, 3, 6, 5), w=(3, 2, 3, 2), b=(3,))
def channels_first(x, w, b):
    first = {"data_format": "NCHW"}
    yield from (nn.conv2d(x, w, 2, "SAME", **first), nn.bias_add(x, b, **first))
    yield nn.depthwise_conv2d(x, w, [1, 1, 1, 1], "SAME", **first)
    yield from (f(x, [3, 2], 2, "SAME", **first) for f in (nn.max_pool2d, nn.avg_pool2d))
    yield tf.compat.v1.nn.fused_batch_norm(x, b, -b, **first)[0]


@case(x=(None, 4, 3, 2), w=(2, 2, 2, 3), b=(3,))
def between_convolutions(x, w, b):
    y = nn.conv2d(x, w, 1, "SAME")
    yield from (nn.bias_add(y, b), y * b, y[0, :, :, :1] - y, y + x[..., :1], y * y[None, :1])
    yield from (tf.concat([y, x], -1), tf.concat([y, y], 1), tf.where(y > 0, b, y), y * y[:, :1])
    yield tf.pad(y, [[1, 0], [0, 2], [2, 1], [0, 1]], "SYMMETRIC")
    for training in (False, True):
        yield tf.compat.v1.nn.fused_batch_norm(y, b, -b, b, positive(b), is_training=training)[0]


@case(x=(None, 4, 6, 4))
def images(x):
    for flags in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
        for f in (raw.ResizeBilinear, raw.ResizeNearestNeighbor):
            yield from (f(images=x, size=size, **flags) for size in ([7, 4], [1, 12]))
    yield from (nn.depth_to_space(x, 2), nn.space_to_depth(x, 2))
    blocks = tf.space_to_batch(x, [3, 2], [[2, 0], [1, 1]])
    yield from (blocks, tf.batch_to_space(blocks, [2, 3], [[0, 1], [2, 0]]))


@case(x=(None, 3, 2, 4), p=(4, 4))
def batch_norms(x, p):
    given = {"x": x, "scale": p[0], "offset": p[1], "mean": p[2], "variance": positive(p[3])}
    for f in (raw.FusedBatchNorm, raw.FusedBatchNormV2, raw.FusedBatchNormV3):
        yield f(**given, is_training=False, epsilon=0.01)[0]
        y, mean, variance, *_ = f(**given, is_training=True)
        yield from (y, tf.stop_gradient(mean), tf.stop_gradient(variance))
    moved = raw.FusedBatchNormV3(**given, exponential_avg_factor=0.25)
    yield from map(tf.stop_gradient, moved[1:3])


@case(x=(None, 3), labels=ints(None))
def second_order(x, labels):
    logits = tf.sigmoid(tf.tanh(nn.relu(x @ weights(3, 4) + 1)) @ weights(4, 3))
    loss = nn.sparse_softmax_cross_entropy_with_logits(labels, logits * tf.sqrt(positive(x)))
    return tf.gradients(tf.reduce_mean(loss), x)


@keras_case(x=(None, 4))
def keras_dense(x):
    x = layers.Dense(5, "tanh")(layers.Dropout(0.5)(layers.Dense(6, "relu")(x)))
    return layers.Dense(3, "softmax")(layers.LayerNormalization()(x))


@keras_case(x=(None, 8, 8, 2))
def keras_convolutional(x):
    x = layers.ReLU(6.0)(layers.BatchNormalization()(layers.Conv2D(4, 3, padding="same")(x)))
    y = layers.SeparableConv2D(4, 3, padding="same", activation="swish")(x)
    x = layers.MaxPooling2D()(layers.Concatenate()([x + y, y]))
    x = layers.Conv2DTranspose(2, 3, 2, "same")(layers.DepthwiseConv2D(2)(x))
    x = layers.AveragePooling2D(3, 2, "same")(layers.ZeroPadding2D()(layers.UpSampling2D()(x)))
    x = layers.Concatenate()([layers.Flatten()(x), layers.GlobalAveragePooling2D()(x)])
    return layers.Dense(3, "softmax")(x)


@keras_case(x=ints(None, 5))
def keras_attention(x):
    x = layers.Embedding(3, 4)(x)
    x = x + layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True)
    x = layers.Conv1D(4, 2, activation="gelu")(layers.GroupNormalization(2)(x))
    return layers.Dense(3, "softmax")(layers.GlobalMaxPooling1D()(x))


if __name__ == "__main__":
    save_recordings({name: make() for name, make in SAMPLES.items()})
