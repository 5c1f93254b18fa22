"""Fetches timm's ResNet-18, trained on ImageNet, and exports it without its classifier."""

import argparse
from pathlib import Path

import timm
import torch

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="as in build/resnet18.onnx")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    torch.onnx.export(
        model,
        (torch.zeros(2, 3, 224, 224),),
        parser.parse_args().path,
        input_names=["image"],
        output_names=["features"],
        dynamic_shapes=({0: "batch", 2: "height", 3: "width"},),
        optimize=False,  # keeps the weights' names, and batch normalization apart from them
        external_data=False,
        verbose=False,
    )
