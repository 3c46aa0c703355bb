#!/usr/bin/env python3
"""Write a Q4_K_M GGUF file with the shape of a Qwen model and random weights.

It costs an engine what the real model does, and says nothing sensible.
"""

import argparse
import math
import random
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

F32, Q4_K, Q6_K = 0, 12, 14
Tensor = tuple[str, int, list[int]]
Settings = dict[str, str | float | list[str] | list[int]]
# Qwen3.5's recurrent layers, which are three of every four.
KEY_HEADS, VALUE_HEADS, STATE, TAPS = 16, 32, 128, 4
EXPERTS_USED = 8


@dataclass
class Shape:
    architecture: str
    layers: int
    width: int
    mlp: int
    heads: int
    kv_heads: int
    head: int
    tokens: int
    experts: int = 0

    @property
    def is_hybrid(self) -> bool:
        return self.architecture.startswith("qwen35")


SHAPES = {
    "qwen3-4b": Shape("qwen3", 36, 2560, 9728, 32, 8, 128, 151936),
    "qwen3.5-4b": Shape("qwen35", 32, 2560, 9216, 16, 4, 256, 248320),
    # A quarter of the layers of Qwen3-Coder-30B-A3B.
    "mixture": Shape("qwen3moe", 12, 2048, 768, 32, 4, 128, 151936, experts=128),
}


def text(value: str) -> bytes:
    return struct.pack("<Q", len(value.encode())) + value.encode()


def setting(value: str | float | list[str] | list[int]) -> bytes:
    """A value behind the number of its GGUF type."""
    if isinstance(value, str):
        return struct.pack("<I", 8) + text(value)
    if isinstance(value, list):
        items = (text(v) if isinstance(v, str) else struct.pack("<i", v) for v in value)
        kind = 8 if isinstance(value[0], str) else 5
        return struct.pack("<IIQ", 9, kind, len(value)) + b"".join(items)
    if isinstance(value, int):
        return struct.pack("<II", 4, value)
    return struct.pack("<If", 6, value)


def settings(shape: Shape) -> Settings:
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = [chr(code) for code in [*printable, *range(256, 256 + 68)]]
    words = [a + b for a in letters for b in letters]
    words += [word + c for c in "abc" for word in words]
    words = words[: shape.tokens - len(letters) - 2]
    own: Settings = {
        "block_count": shape.layers,
        "context_length": 262144,
        "embedding_length": shape.width,
        "feed_forward_length": shape.mlp,
        "attention.head_count": shape.heads,
        "attention.head_count_kv": shape.kv_heads,
        "attention.key_length": shape.head,
        "attention.value_length": shape.head,
        "attention.layer_norm_rms_epsilon": 1e-6,
        "rope.freq_base": 5e6,
    }
    if shape.experts:
        own["expert_count"], own["expert_used_count"] = shape.experts, EXPERTS_USED
        own["expert_feed_forward_length"] = shape.mlp
    if shape.is_hybrid:
        own |= {
            "full_attention_interval": 4,
            "rope.dimension_count": 64,
            "rope.dimension_sections": [11, 11, 10, 0],
            "ssm.conv_kernel": TAPS,
            "ssm.state_size": STATE,
            "ssm.group_count": KEY_HEADS,
            "ssm.time_step_rank": VALUE_HEADS,
            "ssm.inner_size": VALUE_HEADS * STATE,
        }
    return {
        "general.architecture": shape.architecture,
        **{f"{shape.architecture}.{key}": value for key, value in own.items()},
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "qwen2",
        "tokenizer.ggml.tokens": [*letters, *words, "<|im_start|>", "<|im_end|>"],
        "tokenizer.ggml.token_type": [1] * (shape.tokens - 2) + [3, 3],
        "tokenizer.ggml.merges": [f"{word[:-1]} {word[-1]}" for word in words],
        "tokenizer.ggml.eos_token_id": shape.tokens - 1,
    }


def layer(shape: Shape, i: int) -> Iterator[Tensor]:
    width, eighth = shape.width, shape.layers // 8
    finer = i < eighth or i >= shape.layers * 7 // 8 or (i - eighth) % 3 == 2
    mixed = Q6_K if finer else Q4_K
    yield "attn_norm.weight", F32, [width]
    if shape.is_hybrid and i % 4 < 3:
        channels, values = (2 * KEY_HEADS + VALUE_HEADS) * STATE, VALUE_HEADS * STATE
        yield "attn_qkv.weight", mixed, [width, channels]
        yield "attn_gate.weight", Q4_K, [width, values]
        yield "ssm_conv1d.weight", F32, [TAPS, channels]
        yield "ssm_dt.bias", F32, [VALUE_HEADS]
        yield "ssm_a", F32, [VALUE_HEADS]
        yield "ssm_alpha.weight", Q4_K, [width, VALUE_HEADS]
        yield "ssm_beta.weight", Q4_K, [width, VALUE_HEADS]
        yield "ssm_norm.weight", F32, [STATE]
        yield "ssm_out.weight", Q4_K, [values, width]
    else:
        queries, keys = shape.heads * shape.head, shape.kv_heads * shape.head
        yield "attn_q.weight", Q4_K, [width, queries * (1 + shape.is_hybrid)]
        yield "attn_k.weight", Q4_K, [width, keys]
        yield "attn_v.weight", mixed, [width, keys]
        yield "attn_q_norm.weight", F32, [shape.head]
        yield "attn_k_norm.weight", F32, [shape.head]
        yield "attn_output.weight", Q4_K, [queries, width]
    yield f"{'post_attention' if shape.is_hybrid else 'ffn'}_norm.weight", F32, [width]
    suffix, experts = ("_exps", [shape.experts]) if shape.experts else ("", [])
    if experts:
        yield "ffn_gate_inp.weight", F32, [width, *experts]
    yield f"ffn_gate{suffix}.weight", Q4_K, [width, shape.mlp, *experts]
    yield f"ffn_up{suffix}.weight", Q4_K, [width, shape.mlp, *experts]
    yield f"ffn_down{suffix}.weight", mixed, [shape.mlp, width, *experts]


def tensors(shape: Shape) -> Iterator[Tensor]:
    """Each with its format, and its columns before its rows."""
    yield "token_embd.weight", Q6_K, [shape.width, shape.tokens]
    yield "output_norm.weight", F32, [shape.width]
    for i in range(shape.layers):
        yield from (
            (f"blk.{i}.{name}", kind, dims) for name, kind, dims in layer(shape, i)
        )


def write(shape: Shape, path: Path) -> None:
    chance = random.Random(0)
    noise = chance.randbytes
    q4 = (struct.pack("<ee", 1e-4, 7.5e-4) + noise(140) for _ in range(9973))
    q6 = (noise(208) + struct.pack("<e", 1.5e-5) for _ in range(9973))
    floats = (struct.pack("<f", chance.gauss(0, 0.1)) for _ in range(9973))
    stock = {F32: b"".join(floats), Q4_K: b"".join(q4), Q6_K: b"".join(q6)}
    bytes_per_weight = {F32: 4, Q4_K: 144 / 256, Q6_K: 210 / 256}

    every, values = list(tensors(shape)), settings(shape)
    sizes = [int(math.prod(dims) * bytes_per_weight[kind]) for _, kind, dims in every]
    head = b"GGUF" + struct.pack("<IQQ", 3, len(every), len(values))
    head += b"".join(text(key) + setting(value) for key, value in values.items())
    places = []
    for index, (name, kind, dims) in enumerate(every):
        layout = f"<I{len(dims)}QIQ"
        place = struct.pack(layout, len(dims), *dims, kind, sum(sizes[:index]))
        places.append(text(name) + place)
    with path.open("wb") as file:
        file.write(head + b"".join(places))
        file.write(bytes(-file.tell() % 32))
        for (name, kind, dims), size in zip(every, sizes, strict=True):
            # Norms are 1, and the rates at which memory fades are negative.
            constant = struct.pack("<f", -0.1 if name.endswith("ssm_a") else 1)
            source = constant if len(dims) == 1 else stock[kind]
            file.write((source * (size // len(source) + 1))[:size])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--shape", choices=SHAPES, default="qwen3-4b")
    args = parser.parse_args()
    write(SHAPES[args.shape], args.output)
