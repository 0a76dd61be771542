"""Has distilgpt2 continue a text a few times, and prints each round's tokens and times as JSON.

torch_gpt2.py cpu|cuda
"""

import json
import sys
import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
PROMPT = " ".join(["Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday,"] * 5)
PROMPT_TOKENS, NEW_TOKENS, ROUNDS = 64, 3, 3


@torch.no_grad()
def main(device: str) -> None:
    prompt = AutoTokenizer.from_pretrained(MODEL)(PROMPT, return_tensors="pt").input_ids[:, :PROMPT_TOKENS]
    model = AutoModelForCausalLM.from_pretrained(MODEL).to(device)
    for _ in range(ROUNDS):
        following, past = prompt.to(device), None
        tokens, score, times = [], 0.0, [time.monotonic()]
        for _ in range(1 + NEW_TOKENS):
            output = model(following, past_key_values=past)
            logits, past = output.logits[:, -1], output.past_key_values
            following = logits.argmax(1, keepdim=True)
            tokens.append(following.item())
            score += logits[0, tokens[-1]].item()
            times.append(time.monotonic())
        seconds = {
            "prompt_seconds": times[1] - times[0],
            "token_seconds": (times[-1] - times[1]) / NEW_TOKENS,
        }
        print(json.dumps({"tokens": tokens, "score": score, **seconds}))


if __name__ == "__main__":
    main(sys.argv[1])
