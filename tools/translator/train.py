"""Train the translator for one language, on every sentence that is not held out."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from grader.course.weights import BOS_TOKEN, EOS_TOKEN, WEIGHTS_DIRECTORY

from . import grammar
from .network import Transformer, export_weights

D_MODEL, N_HEADS, D_HIDDEN = 32, 2, 64
SEED, STEP_COUNT, BATCH_SIZE = 0, 2500, 64
PADDING_ID = -1


def build_vocabulary(sentences: list[str]) -> list[str]:
    return sorted({word for sentence in sentences for word in sentence.split()}, key=str.casefold)


def encode_sentences(sentences: list[str], vocabulary: list[str]) -> Tensor:
    token_ids = {word: token_id for token_id, word in enumerate(vocabulary)}
    rows = [torch.tensor([token_ids[word] for word in sentence.split()]) for sentence in sentences]
    return pad_sequence(rows, batch_first=True, padding_value=PADDING_ID)


def train_network(
    network: Transformer, sources: Tensor, targets: Tensor, progress_label: str
) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=STEP_COUNT)
    # Sample sentence lengths uniformly, because short sentences are underrepresented.
    source_lengths = (sources != PADDING_ID).sum(dim=1)
    sampling_weights = 1 / source_lengths.bincount()[source_lengths]
    indices = torch.multinomial(sampling_weights, STEP_COUNT * BATCH_SIZE, replacement=True)
    for batch_indices in tqdm(indices.view(STEP_COUNT, BATCH_SIZE), progress_label):
        source, target = sources[batch_indices], targets[batch_indices]
        # PADDING_ID is clamped to a valid id; attention and the loss both mask those positions.
        logits, _ = network(source.clamp(min=0), target[:, :-1].clamp(min=0), source == PADDING_ID)
        loss = functional.cross_entropy(logits.mT, target[:, 1:], ignore_index=PADDING_ID)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        scheduler.step()


def train_and_save(language: str) -> None:
    source_sentences, _ = grammar.split_dataset()
    translations = [
        grammar.generate_sentences()[sentence][language] for sentence in source_sentences
    ]
    source_words = build_vocabulary(source_sentences)
    target_words = [BOS_TOKEN, EOS_TOKEN, *build_vocabulary(translations)]
    sources = encode_sentences(source_sentences, source_words)
    targets = encode_sentences(
        [f"{BOS_TOKEN} {text} {EOS_TOKEN}" for text in translations], target_words
    )

    torch.manual_seed(SEED)
    network = Transformer(len(source_words), len(target_words), D_MODEL, N_HEADS, D_HIDDEN)
    train_network(network, sources, targets, progress_label=language)
    np.savez_compressed(
        WEIGHTS_DIRECTORY / f"{language}.npz",
        source_words=source_words,
        target_words=target_words,
        n_heads=N_HEADS,
        allow_pickle=False,
        **export_weights(network),
    )
