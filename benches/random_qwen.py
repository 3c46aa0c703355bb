#!/usr/bin/env python3
"""Write a Q4_K_M GGUF file with the shape of Qwen3-4B and random weights.

It costs an engine what the real model does, and says nothing sensible.
"""

import argparse
import math
import random
import struct
from collections.abc import Iterator
from pathlib import Path

LAYERS, WIDTH, MLP, HEADS, KV_HEADS, HEAD, TOKENS = 36, 2560, 9728, 32, 8, 128, 151936
F32, Q4_K, Q6_K = 0, 12, 14
Tensor = tuple[str, int, list[int]]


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


def settings() -> dict[str, str | float | list[str] | list[int]]:
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = [chr(code) for code in [*printable, *range(256, 256 + 68)]]
    words = [a + b for a in letters for b in letters]
    words += [word + c for c in "abc" for word in words]
    words = words[: TOKENS - len(letters) - 2]
    return {
        "general.architecture": "qwen3",
        "qwen3.block_count": LAYERS,
        "qwen3.context_length": 262144,
        "qwen3.embedding_length": WIDTH,
        "qwen3.feed_forward_length": MLP,
        "qwen3.attention.head_count": HEADS,
        "qwen3.attention.head_count_kv": KV_HEADS,
        "qwen3.attention.key_length": HEAD,
        "qwen3.attention.value_length": HEAD,
        "qwen3.attention.layer_norm_rms_epsilon": 1e-6,
        "qwen3.rope.freq_base": 5e6,
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "qwen2",
        "tokenizer.ggml.tokens": [*letters, *words, "<|im_start|>", "<|im_end|>"],
        "tokenizer.ggml.token_type": [1] * (TOKENS - 2) + [3, 3],
        "tokenizer.ggml.merges": [f"{word[:-1]} {word[-1]}" for word in words],
        "tokenizer.ggml.eos_token_id": TOKENS - 1,
    }


def tensors() -> Iterator[Tensor]:
    """Each with its format, and its columns before its rows."""
    yield "token_embd", Q6_K, [WIDTH, TOKENS]
    yield "output_norm", F32, [WIDTH]
    for i in range(LAYERS):
        finer = i < LAYERS // 8 or i >= LAYERS * 7 // 8 or (i - LAYERS // 8) % 3 == 2
        mixed = Q6_K if finer else Q4_K
        yield f"blk.{i}.attn_norm", F32, [WIDTH]
        yield f"blk.{i}.attn_q", Q4_K, [WIDTH, HEADS * HEAD]
        yield f"blk.{i}.attn_k", Q4_K, [WIDTH, KV_HEADS * HEAD]
        yield f"blk.{i}.attn_v", mixed, [WIDTH, KV_HEADS * HEAD]
        yield f"blk.{i}.attn_q_norm", F32, [HEAD]
        yield f"blk.{i}.attn_k_norm", F32, [HEAD]
        yield f"blk.{i}.attn_output", Q4_K, [HEADS * HEAD, WIDTH]
        yield f"blk.{i}.ffn_norm", F32, [WIDTH]
        yield f"blk.{i}.ffn_gate", Q4_K, [WIDTH, MLP]
        yield f"blk.{i}.ffn_up", Q4_K, [WIDTH, MLP]
        yield f"blk.{i}.ffn_down", mixed, [MLP, WIDTH]


def write(path: Path) -> None:
    noise = random.Random(0).randbytes
    q4 = (struct.pack("<ee", 1e-4, 7.5e-4) + noise(140) for _ in range(9973))
    q6 = (noise(208) + struct.pack("<e", 1.5e-5) for _ in range(9973))
    stock = {F32: struct.pack("<f", 1), Q4_K: b"".join(q4), Q6_K: b"".join(q6)}
    bytes_per_weight = {F32: 4, Q4_K: 144 / 256, Q6_K: 210 / 256}

    every, values = list(tensors()), settings()
    sizes = [int(math.prod(dims) * bytes_per_weight[kind]) for _, kind, dims in every]
    head = b"GGUF" + struct.pack("<IQQ", 3, len(every), len(values))
    head += b"".join(text(key) + setting(value) for key, value in values.items())
    places = []
    for index, (name, kind, dims) in enumerate(every):
        layout = f"<I{len(dims)}QIQ"
        place = struct.pack(layout, len(dims), *dims, kind, sum(sizes[:index]))
        places.append(text(f"{name}.weight") + place)
    with path.open("wb") as file:
        file.write(head + b"".join(places))
        file.write(bytes(-file.tell() % 32))
        for (_, kind, _), size in zip(every, sizes, strict=True):
            file.write((stock[kind] * (size // len(stock[kind]) + 1))[:size])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    write(parser.parse_args().output)
