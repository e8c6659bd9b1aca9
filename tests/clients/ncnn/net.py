"""Runs a convolutional net in ncnn, and saves its results as 32-bit floats.

Usage: net.py cpu|fp32|fp16 OUTPUT [NET]

NET.param and NET.bin classify a 224x224 picture. Without them, it makes up a small net.
"""

import sys
from pathlib import Path

import ncnn
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

SIDE = 24
# Type, name, parameters by ncnn's numbers, and the counts of weights and biases. The shapes reach
# the direct, Winograd and matrix forms of convolution, with packed and unpacked channels.
LAYERS = [
    ("Convolution", "stem", "0=16 1=3 3=2 4=1 5=1 9=1", 16 * 3 * 9, 16),
    ("ConvolutionDepthWise", "depthwise", "0=16 1=3 4=1 5=1 7=16 9=1", 16 * 9, 16),
    ("Convolution", "pointwise", "0=24 1=1 5=1 9=1", 24 * 16, 24),
    ("Pooling", "largest", "0=0 1=2 2=2", 0, 0),
    ("Convolution", "features", "0=16 1=3 4=1 5=1", 16 * 24 * 9, 16),
    ("Pooling", "mean", "0=1 4=1", 0, 0),
    ("InnerProduct", "logits", "0=10 1=1", 10 * 16, 10),
    ("Softmax", "scores", "0=0 1=1", 0, 0),
]


def write_net(param: Path, model: Path, random: np.random.Generator) -> None:
    lines = ["7767517", f"{len(LAYERS) + 1} {len(LAYERS) + 1}", "Input image 0 1 image"]
    data = b""
    source = "image"
    for kind, name, parameters, weights, biases in LAYERS:
        if weights:
            parameters += f" {2 if kind == 'InnerProduct' else 6}={weights}"
            spread = (2 * biases / weights) ** 0.5
            # Four zero bytes say that the weights are plain floats.
            data += bytes(4) + random.normal(0, spread, weights).astype("<f4").tobytes()
            data += random.normal(0, 0.1, biases).astype("<f4").tobytes()
        lines.append(f"{kind} {name} 1 1 {source} {name} {parameters}")
        source = name
    param.write_text("\n".join(lines) + "\n")
    model.write_bytes(data)


def infer(mode: str, param: Path, model: Path, image: Floats, names: list[str]) -> Floats:
    with ncnn.Net() as net:
        net.opt.num_threads = 1
        net.opt.use_vulkan_compute = mode != "cpu"
        net.opt.use_fp16_packed = mode == "fp16"
        net.opt.use_fp16_storage = mode == "fp16"
        net.opt.use_fp16_arithmetic = mode == "fp16"
        if net.load_param(str(param)) or net.load_model(str(model)):
            sys.exit("ncnn cannot load the net")
        if mode != "cpu" and not net.opt.use_vulkan_compute:
            sys.exit("ncnn fell back to the CPU")
        if mode == "fp16" and not (net.opt.use_fp16_storage and net.opt.use_fp16_arithmetic):
            sys.exit("ncnn fell back to 32 bits")
        outputs = []
        with net.create_extractor() as extractor:
            extractor.input("image", ncnn.Mat(image).clone())
            for name in names:
                failure, blob = extractor.extract(name)
                if failure:
                    sys.exit(f"ncnn cannot compute {name}: error {failure}")
                outputs.append(np.array(blob, dtype=np.float32).ravel())
        return np.concatenate(outputs)


def main() -> None:
    mode, output = sys.argv[1], Path(sys.argv[2])
    random = np.random.default_rng(1)
    net = Path(sys.argv[3]) if len(sys.argv) > 3 else output
    param, model = net.with_suffix(".param"), net.with_suffix(".bin")
    side, names = 224, ["logits"]
    if net == output:
        write_net(param, model, random)
        side, names = SIDE, ["features", "logits", "scores"]
    image = random.uniform(-1, 1, (3, side, side)).astype(np.float32)
    output.write_bytes(infer(mode, param, model, image, names).tobytes())


if __name__ == "__main__":
    main()
