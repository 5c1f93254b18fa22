"""Small PyTorch models, and their export by either of PyTorch's exporters."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import transformers
from torch import nn

EXPORTERS = ["torchscript", "dynamo"]
VOCABULARY = 50


@dataclass
class Model:
    module: nn.Module
    inputs: Callable[[int, int], dict[str, torch.Tensor]]  # for a batch and a length
    axes: dict[int, str]  # the dynamic ones, of each input


class Text(nn.Module):
    """A transformer with plain tensors for its inputs and its output."""

    def __init__(self, model, **settings):
        super().__init__()
        self.model, self.settings = model, settings

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask, **self.settings)[0]


class Attention(nn.Module):
    """Its boolean mask exports as -inf, Softmax, IsNaN and Where."""

    def __init__(self):
        super().__init__()
        self.embed, self.qkv = nn.Embedding(VOCABULARY, 16), nn.Linear(16, 48)

    def forward(self, input_ids, attention_mask):
        qkv = self.qkv(self.embed(input_ids)).unflatten(-1, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        mask = attention_mask[:, None, None, :] != 0
        return nn.functional.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], mask)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.norm = nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8)
        self.conv, self.head = nn.Conv2d(8, 8, 3, padding=1, groups=2), nn.Linear(8, 5)

    def fold(self):
        """As exporters do by default."""
        self.stem, self.norm = nn.utils.fuse_conv_bn_eval(self.stem, self.norm), nn.Identity()
        self.stem.requires_grad_()

    def forward(self, x):
        x = nn.functional.max_pool2d(self.norm(self.stem(x)).relu(), 3, 2, 1)
        x = x + self.conv(x).relu()
        return self.head(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


def tokens(batch, length, vocabulary=VOCABULARY):
    """The second row is padded, and a third is masked altogether."""
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[1:2, length // 2 :] = 0
    mask[2:3] = 0
    # Token 0 is padding, to which PyTorch gives no gradient. ONNX has no word for that.
    return {"input_ids": torch.randint(1, vocabulary, (batch, length)), "attention_mask": mask}


def text(module):
    return Model(module, tokens, {0: "batch", 1: "length"})


def mlp():
    layers = nn.Linear(12, 24), nn.GELU(), nn.LayerNorm(24), nn.Linear(24, 24), nn.Tanh()
    module = nn.Sequential(*layers, nn.Linear(24, 4))
    return Model(module, lambda batch, _: {"input": torch.randn(batch, 12)}, {0: "batch"})


def cnn():
    return Model(Residual(), lambda batch, _: {"x": torch.randn(batch, 3, 12, 12)}, {0: "batch"})


SIZES = {"vocab_size": VOCABULARY, "hidden_size": 32, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 4, "max_position_embeddings": 32}


def bert():
    config = transformers.BertConfig(**SIZES, intermediate_size=48)
    return text(Text(transformers.BertModel(config, add_pooling_layer=False)))


def gpt2():
    config = transformers.GPT2Config(**SIZES, bos_token_id=1, eos_token_id=1)
    return text(Text(transformers.GPT2LMHeadModel(config), use_cache=False))


def llama():
    config = transformers.LlamaConfig(**SIZES, intermediate_size=48, num_key_value_heads=2)
    return text(Text(transformers.LlamaForCausalLM(config), use_cache=False))


def attention():
    return text(Attention())


SMALL = {make.__name__: make for make in (mlp, cnn, bert, gpt2, llama, attention)}


def small(name, fresh=False):
    """A fresh model still has equal weights, such as its zero biases, which exporters merge."""
    torch.manual_seed(0)
    model = SMALL[name]()
    if not fresh:
        for key, tensor in model.module.state_dict().items():
            if tensor.is_floating_point():
                tensor.add_(0.1 * (torch.rand_like if "var" in key else torch.randn_like)(tensor))
    model.module.eval()
    return model


def export(model, path, exporter, keep_names):
    inputs = model.inputs(2, 8)
    if exporter == "dynamo":
        shapes = {name: dict(model.axes) for name in inputs}
        settings = {"dynamo": True, "dynamic_shapes": shapes, "optimize": not keep_names}
    else:
        axes = dict.fromkeys(inputs, model.axes)
        settings = {"dynamo": False, "dynamic_axes": axes, "do_constant_folding": not keep_names}
    names = {"input_names": list(inputs), "output_names": ["y"]}
    torch.onnx.export(
        model.module, tuple(inputs.values()), path, verbose=False, **names, **settings
    )
