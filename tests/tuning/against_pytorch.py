"""Exported models against PyTorch, and tuned ones against ONNX Runtime.

`make exports-check` runs the small ones, and `make pretrained-check` those from Hugging Face.
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
import torch_exports
import transformers
from huggingface_hub import hf_hub_download
from torch_exports import EXPORTERS, SMALL

ROOT = Path(__file__).parents[2]
TOLERANCE = 1e-4
# One step of SGD leaves the gradient in the weights. A large one keeps its low bits.
RATE = 1024
ONE_STEP = ["--optimizer", "sgd", "--lr", RATE, "--steps", 1, "--no-shuffle"]

pytestmark = pytest.mark.filterwarnings("ignore")


def surd(*words):
    command = [ROOT / "build/surd", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def files(folder, arrays):
    np.savez(folder / "inputs.npz", **{name: np.asarray(x) for name, x in arrays.items()})
    return [f"{name}={folder}/inputs.npz:{name}" for name in arrays]


def evaluate(path, folder, inputs, *more):
    surd("eval", path, *files(folder, inputs), "-o", folder / "y.npy", *more)
    return np.load(folder / "y.npy")


def runtime(path, inputs):
    arrays = {name: np.asarray(x) for name, x in inputs.items()}
    return onnxruntime.InferenceSession(path).run(None, arrays)[0]


def assert_close(got, want, name="", scale=0):
    """Relative to the largest element, or to `scale` if that is more."""
    assert got.shape == want.shape, name
    error = float(np.abs(got - want).max() / max(np.abs(want).max(), scale))
    assert error <= TOLERANCE, name


def weights_of(path):
    return {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}


def find_gradient(module, array):
    """By value, since exporters rename weights and transpose them."""
    for name, parameter in module.named_parameters():
        for flip in (np.asarray, np.transpose):
            value = flip(parameter.detach().numpy())
            if value.shape == array.shape and np.allclose(value, array, atol=1e-6):
                return name, flip(parameter.grad.numpy())
    return None, None


def check_gradients(module, path, folder, inputs, output="y", rows=None):
    """Just the module's parameters train, and each by its gradient over so many rows."""
    y = module(*inputs.values())
    own = evaluate(path, folder, inputs)
    assert_close(own, runtime(path, inputs))
    assert_close(own[:rows], y.detach().numpy()[:rows])
    seed = torch.zeros_like(y)
    seed[:rows].normal_()
    (y * seed).sum().backward()
    tuned, loss = folder / "tuned.onnx", f"sum({output} * seed)"
    given = files(folder, inputs | {"seed": seed})
    surd("train", path, *given, "--then", loss, *ONE_STEP, "--tie", "auto", "--save-model", tuned)
    # A key's bias has no gradient at all, so what is left of it is rounding.
    floor = 0.01 * max(float(p.grad.abs().max()) for p in module.parameters())
    found, after = set(), weights_of(tuned)
    for name, before in weights_of(path).items():
        own_name, gradient = find_gradient(module, before)
        if own_name:
            found.add(own_name)
            assert_close((before - after[name]) / RATE, gradient, name, floor)
        else:
            np.testing.assert_array_equal(after[name], before, name)
    assert found == set(dict(module.named_parameters()))


@pytest.mark.parametrize("keep_names", [False, True])
@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("name", SMALL)
def test_small_models_match_pytorch(name, exporter, keep_names, tmp_path):
    model, path = torch_exports.small(name), tmp_path / "model.onnx"
    torch_exports.export(model, path, exporter, keep_names)
    if name == "cnn" and not keep_names:
        model.module.fold()
    # This exporter masks with the lowest float, so its file gives the third row, which is masked
    # altogether, a mean where PyTorch gives zeros.
    rows = 2 if exporter == "dynamo" and "length" in model.axes.values() else None
    check_gradients(model.module, path, tmp_path, model.inputs(3, 11), rows=rows)

    inputs = model.inputs(3, 5)
    for settings in ([], ["--lora", "*", "--lora-rank", 2]):
        tuned, checkpoint = tmp_path / "tuned.onnx", tmp_path / "tuned.safetensors"
        saved = ["-o", checkpoint, "--save-model", tuned, "--force", "--lr", 0.01, "--steps", 3]
        surd("train", path, *files(tmp_path, inputs), "--then", "mean(y * y)", *saved, *settings)
        onnx.checker.check_model(tuned)
        y = evaluate(path, tmp_path, inputs, "--weights", checkpoint)
        assert_close(runtime(tuned, inputs), y)
        assert np.abs(runtime(path, inputs) - y).max() > 10 * TOLERANCE * np.abs(y).max()


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_small_models_that_are_fresh_train_as_in_pytorch_once_untied(name, exporter, tmp_path):
    model, path = torch_exports.small(name, fresh=True), tmp_path / "model.onnx"
    torch_exports.export(model, path, exporter, keep_names=False)
    assert "untie 'auto'" in surd("show", path).stdout
    inputs, tuned = model.inputs(2, 11), tmp_path / "tuned.onnx"
    # This exporter drops a Gemm's bias if it is all zeros.
    lost = r"\.c_\w+\.bias" if exporter == "dynamo" else "$^"
    kept = [p for key, p in model.module.named_parameters() if not re.search(lost, key)]
    optimizer = torch.optim.SGD(kept, lr=0.5)
    seed = torch.randn_like(model.module(**inputs))
    for _ in range(2):
        optimizer.zero_grad()
        (model.module(**inputs) * seed).mean().backward()
        optimizer.step()
    steps = ["--optimizer", "sgd", "--lr", 0.5, "--steps", 2, "--then", "mean(y * seed)"]
    mended = ["--tie", "auto", "--untie", "auto", "--save-model", tuned]
    surd("train", path, *files(tmp_path, inputs | {"seed": seed}), *steps, *mended)
    onnx.checker.check_model(tuned)
    assert_close(runtime(tuned, inputs), model.module(**inputs).detach().numpy())


def test_pretrained_minilm_matches_onnx_runtime(tmp_path):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    torch.manual_seed(0)
    inputs = torch_exports.tokens(3, 23, vocabulary=30522)
    inputs["token_type_ids"] = torch.randint(2, (3, 23))
    assert_close(evaluate(path, tmp_path, inputs), runtime(path, inputs))

    tuned, checkpoint = tmp_path / "tuned.onnx", tmp_path / "tuned.safetensors"
    settings = ["--lora", "*query*,*value*", "--then", "mean(last_hidden_state ** 2)", "--steps", 3]
    surd(
        "train", path, *files(tmp_path, inputs), *settings, "-o", checkpoint, "--save-model", tuned
    )
    y = evaluate(path, tmp_path, inputs, "--weights", checkpoint)
    assert_close(runtime(tuned, inputs), y)
    assert np.abs(runtime(path, inputs) - y).max() > 0.01


def test_pretrained_distilgpt2_matches_pytorch(tmp_path):
    torch.manual_seed(0)
    network = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    model = torch_exports.text(torch_exports.Text(network, use_cache=False).eval())
    torch_exports.export(model, tmp_path / "model.onnx", "torchscript", keep_names=False)
    inputs = torch_exports.tokens(2, 13, vocabulary=50257)
    check_gradients(model.module, tmp_path / "model.onnx", tmp_path, inputs)


def test_pretrained_resnet18_matches_pytorch(tmp_path):
    torch.manual_seed(0)
    path = tmp_path / "model.onnx"
    subprocess.run([sys.executable, ROOT / "examples/finetune/export.py", path], check=True)
    module = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    check_gradients(module, path, tmp_path, {"image": torch.randn(3, 3, 64, 96)}, "features")
