"""A one-layer model around the student's attention: embedding, attention, residual, logits.

Only the linear operations are implemented here. For y = x @ w, the gradients of a loss are
d_w = xᵀ @ d_y and d_x = d_y @ wᵀ. Every other operation is a call to the `student` modules.

The weights are a dict, whose keys determine the architecture:

    every model   embedding (a row for each token, then one for each position), w_out
    MHA           also w_q, w_o, w_k, w_v
    MLA           also w_q, w_o, w_down, w_up_k, w_up_v

An input vector is the sum of two rows of the embedding. So the model projects the embedding,
which has far fewer rows than a batch, and gathers the sums from the projected table.
Queries, keys and values are (n_heads, batch_size, n, d_head); the other activations have a row
for each position.
"""

import math
from typing import Any

import numpy as np
from numpy.random import RandomState

from .datasets import Batch, Dataset
from .return_values import Shape, require_array, require_arrays

D_MODEL = 64

type Weights = dict[str, np.ndarray]


def get_weight_shapes(
    dataset: Dataset, rank: int | None = None, has_attention: bool = True
) -> dict[str, Shape]:
    """Return the shape of each weight: for MLA if `rank` is set, otherwise for MHA."""
    shapes: dict[str, Shape] = {
        "embedding": (dataset.vocabulary_size + dataset.n_positions, D_MODEL),
        "w_out": (D_MODEL, dataset.n_outputs * dataset.n_classes),
    }
    if not has_attention:
        return shapes
    shapes |= dict.fromkeys(("w_q", "w_o"), (D_MODEL, D_MODEL))
    if rank is None:
        return shapes | dict.fromkeys(("w_k", "w_v"), (D_MODEL, D_MODEL))
    shapes["w_down"] = (D_MODEL, rank)
    return shapes | dict.fromkeys(("w_up_k", "w_up_v"), (rank, D_MODEL))


def initialize_weights(shapes: dict[str, Shape], rng: RandomState) -> Weights:
    weights = {}
    for name, shape in shapes.items():
        std = 0.5 if name == "embedding" else 1 / math.sqrt(shape[0])
        weights[name] = rng.normal(0, std, shape).astype(np.float32)
    return weights


class ForwardPass:
    """The forward pass of one batch. It keeps the activations that backpropagation needs."""

    def __init__(self, student: Any, weights: Weights, n_heads: int, batch: Batch) -> None:
        self.student, self.weights, self.n_heads = student, weights, n_heads
        self.inputs, self.targets = batch
        self.embedding = weights["embedding"]
        self.dtype = self.embedding.dtype
        self.batch_size, self.n_positions = self.inputs.shape
        # Only the scored positions need queries and logits.
        _, self.n_scored, n_outputs = self.targets.shape
        self.hidden_states = self._gather_rows(self.embedding, self.n_scored).reshape(-1, D_MODEL)
        if "w_q" in weights:
            self.hidden_states += self._apply_attention()
        # A column for each position, since NumPy reduces columns faster than short rows.
        logits = weights["w_out"].T @ self.hidden_states.T
        self.logits = logits.reshape(
            n_outputs, -1, len(self.hidden_states)
        )  # the classes are axis 1

    def compute_loss(self) -> float:
        """Return the mean cross-entropy in bits."""
        logits = self.logits.transpose(2, 0, 1).copy().reshape(*self.targets.shape, -1)
        loss = self.student.head_sweep.cross_entropy_bits(logits, self.targets.copy())
        return float(require_array(loss, (), "cross_entropy_bits", float))

    def compute_gradients(self) -> Weights:
        """Return the gradient of compute_loss() with respect to each weight."""
        self.gradients: Weights = {}
        identity = np.eye(len(self.embedding) - self.n_positions, dtype=self.dtype)
        self.one_hot = {  # of the tokens at the last n positions: (batch_size * n, vocabulary_size)
            n: identity.take(self.inputs[:, -n:].ravel(), axis=0)
            for n in {self.n_scored, self.n_positions}
        }
        d_hidden = self._backpropagate_linear(
            "w_out", self.hidden_states, self._compute_logit_gradient()
        )
        d_embedding = self._scatter_rows(d_hidden.reshape(self.batch_size, -1, D_MODEL))
        if "w_q" in self.weights:
            d_embedding += self._backpropagate_attention(d_hidden)
        return self.gradients | {"embedding": d_embedding}

    def _compute_logit_gradient(self) -> np.ndarray:
        probabilities = self.student.attention.softmax(self.logits, axis=1)
        probabilities = require_array(probabilities, self.logits.shape, "softmax", self.dtype)
        scale = 1 / (self.targets.size * math.log(2))
        d_logits = scale * probabilities
        n_outputs, n_classes, n = d_logits.shape
        target_rows = self.targets.reshape(n, -1).T + n_classes * np.arange(n_outputs)[:, None]
        d_logits.reshape(-1)[target_rows * n + np.arange(n)] -= scale  # flat indices are faster
        return d_logits.reshape(-1, n).T

    def _apply_attention(self) -> np.ndarray:
        weights, attention = self.weights, self.student.attention
        self.kv_source, self.kv_weight_names = self.embedding, ("w_k", "w_v")
        if "w_down" in weights:
            latent = self.student.mla.compress(self.embedding, weights["w_down"])
            latent_shape = (len(self.embedding), weights["w_down"].shape[1])
            self.kv_source = require_array(latent, latent_shape, "compress", self.dtype)
            self.kv_weight_names = ("w_up_k", "w_up_v")
        q_table = self._split_heads(self.embedding @ weights["w_q"])
        self.q = self._gather_rows(q_table, self.n_scored)
        self.k, self.v = (
            self._gather_rows(self._split_heads(self.kv_source @ weights[name]), self.n_positions)
            for name in self.kv_weight_names
        )
        mask_shape = (self.n_scored, self.n_positions)
        mask = require_array(attention.causal_mask(*mask_shape), mask_shape, "causal_mask", bool)
        heads, self.attention_weights = require_arrays(
            attention.scaled_dot_product_attention(self.q, self.k, self.v, mask),
            [self.q.shape, (self.n_heads, self.batch_size, *mask_shape)],
            "scaled_dot_product_attention",
            self.dtype,
        )
        self.combined_heads = self._combine_heads(heads)
        return self.combined_heads @ weights["w_o"]

    def _backpropagate_attention(self, d_output: np.ndarray) -> np.ndarray:
        # Splitting and combining are inverse permutations, so each is the other's backward pass.
        d_combined = self._backpropagate_linear("w_o", self.combined_heads, d_output)
        d_heads = self._split_heads(d_combined).reshape(self.q.shape)
        qkv_gradients = require_arrays(
            self.student.head_sweep.attention_backward(
                d_heads, self.q, self.k, self.v, self.attention_weights
            ),
            [self.q.shape, self.k.shape, self.v.shape],
            "attention_backward",
            self.dtype,
        )
        # Scatter into the tables first, which leaves far fewer rows to combine.
        d_q, d_k, d_v = (self._combine_heads(self._scatter_rows(d_qkv)) for d_qkv in qkv_gradients)
        k_name, v_name = self.kv_weight_names
        d_source = self._backpropagate_linear(k_name, self.kv_source, d_k)
        d_source += self._backpropagate_linear(v_name, self.kv_source, d_v)
        if "w_down" in self.weights:
            d_source = self._backpropagate_linear("w_down", self.embedding, d_source)
        return d_source + self._backpropagate_linear("w_q", self.embedding, d_q)

    def _backpropagate_linear(self, weight_name: str, x: np.ndarray, d_y: np.ndarray) -> np.ndarray:
        """For y = x @ weights[weight_name], store the weight's gradient and return d_x."""
        self.gradients[weight_name] = x.T @ d_y
        return d_y @ self.weights[weight_name].T

    def _gather_rows(self, table: np.ndarray, n: int) -> np.ndarray:
        """Sum the token row and the position row of `table`, for the last n positions."""
        rows = table.take(self.inputs[:, -n:], axis=-2)  # (..., batch_size, n, width)
        rows += table[..., None, -n:, :]
        return rows

    def _scatter_rows(self, d_rows: np.ndarray) -> np.ndarray:
        """Backpropagate _gather_rows: add each gradient to the two table rows that it came from."""
        *batch_shape, batch_size, n, width = d_rows.shape
        # Both sums are matrix products, in the operand order that is fastest for narrow heads.
        d_tokens = (d_rows.reshape(*batch_shape, -1, width).mT @ self.one_hot[n]).mT
        d_positions = np.ones(batch_size, self.dtype) @ d_rows.reshape(*batch_shape, batch_size, -1)
        d_table = np.zeros((*batch_shape, len(self.embedding), width), self.dtype)
        d_table[..., : -self.n_positions, :] = d_tokens
        d_table[..., -n:, :] = d_positions.reshape(*batch_shape, n, width)
        return d_table

    def _split_heads(self, rows: np.ndarray) -> np.ndarray:
        heads = self.student.attention.split_heads(rows, self.n_heads)
        shape = (self.n_heads, len(rows), D_MODEL // self.n_heads)
        return require_array(heads, shape, "split_heads", self.dtype)

    def _combine_heads(self, heads: np.ndarray) -> np.ndarray:
        heads = heads.reshape(self.n_heads, -1, D_MODEL // self.n_heads)
        rows = self.student.attention.combine_heads(heads)
        return require_array(rows, (heads.shape[1], D_MODEL), "combine_heads", self.dtype)
