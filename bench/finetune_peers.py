"""MiniLM with a new head, in PyTorch and in ONNX Runtime. Each library is imported when used."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from workloads import Array, Arrays

BATCH, LENGTH, WIDTH, CLASSES, VOCABULARY = 16, 64, 384, 4, 30522
RATE, WEIGHT_DECAY = 2e-5, 0.01
TOKENS = ["input_ids", "attention_mask", "token_type_ids"]

Call = Callable[[Arrays], Any]


def onnx_file() -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def torch_folder() -> str:
    """The same weights, as PyTorch reads them."""
    from huggingface_hub import hf_hub_download

    for name in ("config.json", "model.safetensors"):
        path = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", name)
    return str(path).removesuffix(name)


def head() -> Array:
    return np.random.default_rng(1).normal(0, 0.1, (WIDTH, CLASSES)).astype(np.float32)


def batches(count: int, rows: int) -> list[Arrays]:
    """Random tokens, with some rows padded."""
    random, shape = np.random.default_rng(0), (rows, LENGTH)
    return [
        {
            "input_ids": random.integers(1, VOCABULARY, shape),
            "attention_mask": (np.arange(LENGTH) < random.integers(48, 80, (rows, 1))).astype(int),
            "token_type_ids": np.zeros(shape, np.int64),
            "y": random.integers(0, CLASSES, rows),
        }
        for _ in range(count)
    ]


def torch_step(folder: str, compiled: bool, attention: str) -> Call:
    """Without dropout, which the ONNX file lacks too."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    settings = {"add_pooling_layer": False, "attn_implementation": attention}
    model = transformers.BertModel.from_pretrained(folder, **settings).eval()
    weight = torch.nn.Parameter(torch.tensor(head()))
    trained = [*model.parameters(), weight]
    optimizer = torch.optim.AdamW(trained, RATE, weight_decay=WEIGHT_DECAY, fused=True)

    def loss_of(y: object, **tokens: object) -> object:
        return torch.nn.functional.cross_entropy(model(**tokens)[0].mean(1) @ weight, y)

    forward: Any = torch.compile(loss_of, dynamic=False) if compiled else loss_of

    def step(batch: Arrays) -> float:
        optimizer.zero_grad()
        loss = forward(**{name: torch.from_numpy(array) for name, array in batch.items()})
        loss.backward()
        optimizer.step()
        return float(loss.detach())

    return step


def runtime_inference(path: str) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # By itself it counts physical cores, whatever the process may use.
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda batch: session.run(None, {name: batch[name] for name in TOKENS})[0]
