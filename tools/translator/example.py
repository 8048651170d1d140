"""Fit the worked example's weights to its one sentence, and round them to one decimal."""

import json
from typing import Any

import torch
from torch.nn import functional

from grader.course.weights import BOS_TOKEN, EOS_TOKEN, WEIGHTS_DIRECTORY, hand_calculation

from .network import Transformer, export_weights

SOURCE_WORDS = ["I", "love", "learning"]
TARGET_WORDS = [BOS_TOKEN, *hand_calculation.NEXT_WORD_PROBABILITIES, EOS_TOKEN]
N_HEADS = 2
SEED = 0
STEP_COUNT = 1500
MAX_ABS_WEIGHT = 1.5
# Without label smoothing the output probabilities saturate at 0 and 1.
LABEL_SMOOTHING = 0.14


def train_network() -> Transformer:
    torch.manual_seed(SEED)
    network = Transformer(len(SOURCE_WORDS), len(TARGET_WORDS), 4, N_HEADS, d_hidden=16)
    network.source_embedding.weight.data = torch.tensor(
        hand_calculation.EMBEDDINGS, dtype=torch.float32
    )
    network.target_embedding.weight.data.uniform_(0, 1)
    # Freeze the source embeddings, and gamma = 1 and beta = 0, to simplify the calculation.
    trainable_parameters = [
        parameter
        for name, parameter in network.named_parameters()
        if "norm" not in name and "source_embedding" not in name
    ]
    source = torch.tensor([[0, 1, 2]])
    target = torch.tensor([0, 1, 2, 3, TARGET_WORDS.index(EOS_TOKEN)])
    optimizer = torch.optim.Adam(trainable_parameters, lr=0.005)
    for _ in range(STEP_COUNT):
        logits, cross_weights = network(source, target[None, :-1])
        loss = functional.cross_entropy(logits[0], target[1:], label_smoothing=LABEL_SMOOTHING)
        # The decoder could ignore the source, so an auxiliary loss aligns head 0 with it.
        aligned_weights = cross_weights[0, 0].diagonal()
        loss = loss + (aligned_weights - 0.8).square().sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        for parameter in trainable_parameters:
            parameter.data.clamp_(-MAX_ABS_WEIGHT, MAX_ABS_WEIGHT)
    return network


def format_json(value: Any) -> str:
    """Serialize value as JSON: one line per row for a matrix, otherwise a single line."""
    text = json.dumps(value, ensure_ascii=False)
    return text.replace("[[", "[\n    [").replace("], ", "],\n    ").replace("]]", "]\n  ]")


def train_and_save() -> None:
    model_data = {"source_words": SOURCE_WORDS, "target_words": TARGET_WORDS, "n_heads": N_HEADS}
    for name, weights in export_weights(train_network()).items():
        # Adding 0.0 converts -0.0 to 0.0.
        model_data[name] = (weights.astype(float).round(1) + 0.0).tolist()
    entries = ",\n".join(f'  "{name}": {format_json(value)}' for name, value in model_data.items())
    (WEIGHTS_DIRECTORY / "example.json").write_text(f"{{\n{entries}\n}}\n", encoding="utf-8")
