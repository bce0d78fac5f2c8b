"""A paged KV cache for a transformers decoder, offloaded and brought back while it generates.

Four batches of requests take turns, a token at a time, but the cache has room for only two. While
one batch decodes, the last one's blocks go out to host memory and the next one's come in.

    python kv_offload.py                # on a GPU, with the shapes of Llama 3 8B and random weights
    python kv_offload.py --size small   # the default without a GPU
"""

import argparse
import random
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from transformers import AttentionInterface, AutoModelForCausalLM, LlamaConfig

import xcopy

BATCHES, PAGE = 4, 16  # a block holds PAGE tokens of one request, in every layer
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

SMALL = {
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 1000,
    "initializer_range": 0.2,
}
LLAMA_8B = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
}
# The model; then a batch's requests, and the tokens that each starts with and generates.
SIZES: dict[str, Any] = {"small": (SMALL, 2, 40, 8), "8b": (LLAMA_8B, 8, 240, 16)}

# Starts to move blocks out to `saved` and then in from `wanted`. Gives a function that waits.
Swap = Callable[[Any, Any, Any, list[int]], Callable[[], object]]


def xcopy_swap() -> Swap:
    stream = torch.cuda.Stream() if DEVICE == "cuda" else None
    queue = xcopy.Queue(stream) if stream else xcopy.Queue(device=xcopy.HOST)

    def exchange(cache: Any, saved: Any, wanted: Any, ids: list[int], stream: xcopy.Queue) -> None:
        blocks = cache.transpose(0, 1)
        xcopy.copy_blocks(saved, None, blocks, ids, stream=stream)
        xcopy.copy_blocks(blocks, ids, wanted, None, stream=stream)

    def swap(*arguments: Any) -> Callable[[], object]:
        if stream:
            stream.wait_stream(torch.cuda.current_stream())
        return xcopy.start(queue, exchange, *arguments, threaded=not stream).wait

    return swap


def torch_swap() -> Swap:
    """The same by PyTorch alone, which needs a packed copy of the blocks on the GPU."""
    stream = torch.cuda.Stream() if DEVICE == "cuda" else None

    def swap(cache: Any, saved: Any, wanted: Any, ids: list[int]) -> Callable[[], object]:
        if stream:
            stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            blocks = cache.transpose(0, 1)
            index = torch.tensor(ids, pin_memory=bool(stream)).to(DEVICE, non_blocking=True)
            saved.copy_(blocks.index_select(0, index), non_blocking=True)
            blocks.index_copy_(0, index, wanted.to(DEVICE, non_blocking=True))
        return stream.synchronize if stream else lambda: None

    return swap


def paged_attention(
    module: Any, query: Any, key: Any, value: Any, _mask: None, *, paging: Any, **_: Any
) -> tuple[Any, None]:
    """Store the new keys and values in their blocks, and attend to all of each request's."""
    cache, table, start = paging
    layer, end = cache[module.layer_idx], start + key.shape[2]
    at = torch.arange(start, end, device=DEVICE)
    layer[table[:, at // PAGE], at % PAGE] = torch.stack([key, value]).permute(1, 3, 0, 2, 4)
    key, value = layer[table].flatten(1, 2)[:, :end].permute(2, 0, 3, 1, 4)
    output = torch.nn.functional.scaled_dot_product_attention(
        query, key, value, is_causal=start == 0, enable_gqa=True
    )
    return output.transpose(1, 2), None


def make_model(shapes: dict[str, Any]) -> Any:
    AttentionInterface.register("offloaded", paged_attention)
    torch.backends.cuda.enable_cudnn_sdp(False)  # its results differ from run to run
    torch.manual_seed(1)
    dtype = torch.bfloat16 if DEVICE == "cuda" else torch.float32
    with torch.device(DEVICE):
        return (
            AutoModelForCausalLM.from_config(
                LlamaConfig(**shapes), dtype=dtype, attn_implementation="offloaded"
            )
            .eval()
            .requires_grad_(False)
        )


def generate(model: Any, prompts: Any, count: int, swap: Swap | None) -> tuple[Any, float]:
    """Return `count` tokens for each prompt, and the tokens a second once all have been read."""
    config, (_, requests, length) = model.config, prompts.shape
    blocks, places = requests * -(-(length + count) // PAGE), 2 if swap else BATCHES
    block = PAGE, 2, config.num_key_value_heads, config.head_dim
    layers = config.num_hidden_layers
    cache = torch.zeros(layers, places * blocks, *block, dtype=model.dtype, device=DEVICE)
    host = torch.zeros(BATCHES, blocks, layers, *block, dtype=model.dtype, pin_memory=cache.is_cuda)

    # A batch's blocks lie anywhere in the cache, as they would after some hours of serving.
    free = random.Random(1).sample(range(places * blocks), places * blocks)
    ids = [free[place::places] for place in range(places)]
    tables = torch.tensor(ids, device=DEVICE).view(places, requests, -1)

    tokens = [[prompt] for prompt in prompts]
    began = 0.0
    for turn in range(count * BATCHES):
        step, batch = divmod(turn, BATCHES)
        if turn == BATCHES:
            tokens[-1][-1].cpu()  # waits for the GPU
            began = time.perf_counter()
        last, following = host[(batch - 1) % BATCHES], host[(batch + 1) % BATCHES]
        wait = swap(cache, last, following, ids[(turn + 1) % places]) if swap else lambda: None

        new, start = tokens[batch][-1], step and length + step - 1
        logits = model(
            new,
            position_ids=torch.arange(start, start + new.shape[1], device=DEVICE)[None],
            use_cache=False,
            logits_to_keep=1,
            paging=(cache, tables[turn % places], start),
        ).logits
        tokens[batch].append(logits.argmax(-1))
        wait()
    made = torch.stack([torch.cat(row[1:], 1) for row in tokens]).cpu()
    return made, made[..., 1:].numel() / (time.perf_counter() - began)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", choices=SIZES, default="8b" if DEVICE == "cuda" else "small")
    shapes, requests, length, count = SIZES[parser.parse_args().size]
    model = make_model(shapes)
    prompts = torch.randint(model.config.vocab_size, (BATCHES, requests, length), device=DEVICE)

    expected = generate(model, prompts, count, None)[0]  # this also warms the model up
    for name, swap in ("no swap", None), ("PyTorch", torch_swap()), ("xcopy", xcopy_swap()):
        tokens, rate = generate(model, prompts, count, swap)
        if not torch.equal(tokens, expected):
            sys.exit(f"{name} gave other tokens")
        print(f"{name:8}{rate:9.0f} tokens a second, and the same tokens", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
