"""Fetches a network from Hugging Face, and writes it as its client wants it, without PyTorch.

Usage: convert.py smollm2|whisper|resnet|mobilenet FOLDER
"""

import json
import struct
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (it teaches NumPy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

Floats = NDArray[np.float32]


def read_json(repository: str, name: str) -> Any:
    return json.loads(Path(hf_hub_download(repository, name)).read_text())


def read_weights(repository: str) -> dict[str, Floats]:
    tensors = load_file(hf_hub_download(repository, "model.safetensors"))
    return {name: tensor.astype(np.float32) for name, tensor in tensors.items()}


def smollm2(folder: Path) -> None:
    repository = "HuggingFaceTB/SmolLM2-135M-Instruct"
    config, weights = read_json(repository, "config.json"), read_weights(repository)
    tokenizer = read_json(repository, "tokenizer.json")
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    added = {token["content"] for token in tokenizer["added_tokens"]}
    merges = [it if isinstance(it, str) else " ".join(it) for it in tokenizer["model"]["merges"]]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for kind in ["F16", "Q4_0", "Q8_0"]:
        out = gguf.GGUFWriter(folder / f"{kind.lower()}.gguf", "llama")
        out.add_context_length(config["max_position_embeddings"])
        out.add_embedding_length(config["hidden_size"])
        out.add_block_count(config["num_hidden_layers"])
        out.add_feed_forward_length(config["intermediate_size"])
        out.add_head_count(heads["q_proj"])
        out.add_head_count_kv(heads["k_proj"])
        out.add_layer_norm_rms_eps(config["rms_norm_eps"])
        out.add_rope_freq_base(config["rope_theta"])
        out.add_tokenizer_model("gpt2")
        out.add_tokenizer_pre("smollm")
        out.add_token_list(tokens)
        out.add_token_types(
            [gguf.TokenType.CONTROL if it in added else gguf.TokenType.NORMAL for it in tokens]
        )
        out.add_token_merges(merges)
        out.add_bos_token_id(config["bos_token_id"])
        out.add_eos_token_id(config["eos_token_id"])
        out.add_add_bos_token(False)
        for name, tensor in weights.items():
            # Ggml rotates neighbouring numbers of a head, where Transformers pairs its halves.
            if count := heads.get(name.split(".")[-2]):
                pairs = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2)
                tensor = pairs.reshape(tensor.shape)
            form = gguf.GGMLQuantizationType[kind if tensor.ndim == 2 else "F32"]
            ours = names.get_name(name, try_suffixes=[".weight"])
            out.add_tensor(str(ours), gguf.quantize(tensor, form), raw_dtype=form)
        out.write_header_to_file()
        out.write_kv_data_to_file()
        out.write_tensors_to_file()
        out.close()


# Parts of Transformers' names and of whisper.cpp's, replaced in this order.
WHISPER_NAMES = {
    "model.": "",
    "layers": "blocks",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}
WHISPER_SIZES = [
    *["vocab_size", "max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers"],
    *["max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers"],
    "num_mel_bins",
]


def token_bytes(token: str) -> bytes:
    """A vocabulary spells the bytes that do not print as the characters from 256 on."""
    unprintable = [*range(33), *range(127, 161), 173]
    return bytes(ord(it) if ord(it) < 256 else unprintable[ord(it) - 256] for it in token)


def whisper(folder: Path) -> None:
    repository = "openai/whisper-tiny"
    config, vocabulary = read_json(repository, "config.json"), read_json(repository, "vocab.json")
    filters = np.array(read_json(repository, "preprocessor_config.json")["mel_filters"], "<f4")

    def words(*numbers: int) -> bytes:
        return struct.pack(f"<{len(numbers)}i", *numbers)

    with (folder / "f16.bin").open("wb") as out:
        out.write(b"lmgg" + words(*[config[size] for size in WHISPER_SIZES], 1))
        out.write(words(*filters.shape) + filters.tobytes() + words(len(vocabulary)))
        for token in map(token_bytes, sorted(vocabulary, key=vocabulary.get)):
            out.write(words(len(token)) + token)
        for name, tensor in read_weights(repository).items():
            for theirs, ours in WHISPER_NAMES.items():
                name = name.replace(theirs, ours)
            is_half = tensor.ndim > 1 and "positional" not in name
            if "conv" in name and tensor.ndim == 1:
                tensor = tensor.reshape(-1, 1)
            out.write(words(tensor.ndim, len(name), is_half, *reversed(tensor.shape)))
            out.write(name.encode() + tensor.astype("<f2" if is_half else "<f4").tobytes())


class Net:
    """A net in ncnn's two files. Each layer's result has the layer's name."""

    def __init__(self) -> None:
        self.lines, self.data, self.blobs = ["Input image 0 1 image"], b"", 1

    def layer(self, kind: str, sources: list[str], parameters: str = "") -> str:
        name = f"layer{len(self.lines)}"
        self.lines.append(f"{kind} {name} {len(sources)} 1 {' '.join(sources)} {name} {parameters}")
        self.blobs += 1
        return name

    def fork(self, source: str) -> tuple[str, str]:
        self.lines.append(f"Split {source}s 1 2 {source} {source}a {source}b")
        self.blobs += 2
        return f"{source}a", f"{source}b"

    def learn(self, weights: Floats, biases: Floats) -> None:
        # Four zero bytes say that the weights are plain floats.
        self.data += bytes(4) + weights.astype("<f4").tobytes() + biases.astype("<f4").tobytes()

    def convolve(self, source: str, weights: Floats, biases: Floats, stride: int, end: str) -> str:
        outputs, inputs, side, _ = weights.shape
        self.learn(weights, biases)
        parameters = f"0={outputs} 1={side} 3={stride} 4={side // 2} 5=1 6={weights.size} {end}"
        if inputs == 1:
            return self.layer("ConvolutionDepthWise", [source], f"{parameters} 7={outputs}")
        return self.layer("Convolution", [source], parameters)

    def classify(self, source: str, weights: Floats, biases: Floats, path: Path) -> None:
        mean = self.layer("Pooling", [source], "0=1 4=1")
        self.learn(weights, biases)
        self.lines.append(
            f"InnerProduct logits 1 1 {mean} logits 0={biases.size} 1=1 2={weights.size}"
        )
        header = ["7767517", f"{len(self.lines)} {self.blobs + 1}"]
        path.with_suffix(".param").write_text("\n".join(header + self.lines) + "\n")
        path.with_suffix(".bin").write_bytes(self.data)


RELU, RELU6 = "9=1", "9=3 -23310=2,0.0,6.0"


def resnet(folder: Path) -> None:
    weights, net = read_weights("timm/resnet18.a1_in1k"), Net()

    def convolve(source: str, kernel: str, norm: str, stride: int, end: str) -> str:
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        biases = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
        scaled = weights[f"{kernel}.weight"] * scale.reshape(-1, 1, 1, 1)
        return net.convolve(source, scaled, biases, stride, end)

    last = net.layer("Pooling", [convolve("image", "conv1", "bn1", 2, RELU)], "0=0 1=3 2=2 3=1 5=1")
    for block in [f"layer{stage}.{number}" for stage in range(1, 5) for number in range(2)]:
        shrinks = f"{block}.downsample.0.weight" in weights
        main, shortcut = net.fork(last)
        main = convolve(main, f"{block}.conv1", f"{block}.bn1", 1 + shrinks, RELU)
        main = convolve(main, f"{block}.conv2", f"{block}.bn2", 1, "")
        if shrinks:
            shortcut = convolve(shortcut, f"{block}.downsample.0", f"{block}.downsample.1", 2, "")
        last = net.layer("ReLU", [net.layer("BinaryOp", [main, shortcut])])
    net.classify(last, weights["fc.weight"], weights["fc.bias"], folder / "net")


# Expansion, channels, repeats and first stride. Source: Sandler et al., "MobileNetV2", table 2.
BOTTLENECKS = [
    *[(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2)],
    *[(6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)],
]


def mobilenet(folder: Path) -> None:
    """MobileNet v2's shapes, with random weights."""
    random, net = np.random.default_rng(1), Net()

    def layer(*shape: int) -> tuple[Floats, Floats]:
        weights = random.normal(0, float(np.prod(shape[1:])) ** -0.5, shape)
        return weights.astype(np.float32), random.normal(0, 0.1, shape[0]).astype(np.float32)

    last, width = net.convolve("image", *layer(32, 3, 3, 3), 2, RELU6), 32
    for expansion, channels, repeats, first_stride in BOTTLENECKS:
        for stride in [first_stride] + [1] * (repeats - 1):
            last, shortcut = net.fork(last) if channels == width else (last, "")
            if expansion > 1:
                last = net.convolve(last, *layer(width * expansion, width, 1, 1), 1, RELU6)
            last = net.convolve(last, *layer(width * expansion, 1, 3, 3), stride, RELU6)
            last = net.convolve(last, *layer(channels, width * expansion, 1, 1), 1, "")
            last, width = net.layer("BinaryOp", [last, shortcut]) if shortcut else last, channels
    last = net.convolve(last, *layer(1280, width, 1, 1), 1, RELU6)
    net.classify(last, *layer(1000, 1280), folder / "net")


if __name__ == "__main__":
    convert = {it.__name__: it for it in [smollm2, whisper, resnet, mobilenet]}[sys.argv[1]]
    convert(Path(sys.argv[2]))
