"""The course's transformer built from PyTorch modules, and the mapping between their weights.

Each `get_*_views` function returns a module's parameters under the course's names. The views share
memory with the parameters, so export_weights and load_weights use the same mapping.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def get_attention_views(attention: nn.MultiheadAttention) -> dict[str, Tensor]:
    # PyTorch stacks the three projections, and computes x @ w.T where the course has x @ w.
    w_q, w_k, w_v = attention.in_proj_weight.detach().chunk(3)
    return {"w_q": w_q.T, "w_k": w_k.T, "w_v": w_v.T, "w_o": attention.out_proj.weight.T}


def get_layer_views(layer: nn.Module) -> dict[str, dict[str, Tensor]]:
    def get_norm_views(module: nn.LayerNorm) -> dict[str, Tensor]:
        return {"gamma": module.weight, "beta": module.bias}

    views = {
        "self_attention": get_attention_views(layer.self_attn),
        "self_norm": get_norm_views(layer.norm1),
    }
    is_decoder = isinstance(layer, nn.TransformerDecoderLayer)
    if is_decoder:
        views["cross_attention"] = get_attention_views(layer.multihead_attn)
        views["cross_norm"] = get_norm_views(layer.norm2)
    views["feed_forward"] = {
        "w_1": layer.linear1.weight.T,
        "b_1": layer.linear1.bias,
        "w_2": layer.linear2.weight.T,
        "b_2": layer.linear2.bias,
    }
    views["feed_forward_norm"] = get_norm_views(layer.norm3 if is_decoder else layer.norm2)
    return views


def get_model_views(network: Transformer) -> dict[str, Any]:
    return {
        "source_embedding": network.source_embedding.weight,
        "target_embedding": network.target_embedding.weight,
        "encoder": [get_layer_views(layer) for layer in network.encoder],
        "decoder": [get_layer_views(layer) for layer in network.decoder],
        "w_out": network.output_layer.weight.T,
        "b_out": network.output_layer.bias,
    }


def flatten_tree(tree: Any, path: tuple[str, ...] = ()) -> dict[str, Any]:
    """Map the dotted key path of each leaf in tree to that leaf, as in the weight files."""
    if not isinstance(tree, dict | list):
        return {".".join(path): tree}
    leaves = {}
    for key, subtree in tree.items() if isinstance(tree, dict) else enumerate(tree):
        leaves.update(flatten_tree(subtree, (*path, str(key))))
    return leaves


def export_weights(network: Transformer) -> dict[str, np.ndarray]:
    views = flatten_tree(get_model_views(network))
    return {name: view.detach().numpy().copy() for name, view in views.items()}


def load_weights(views: Mapping[str, Any], weights: Mapping[str, Any]) -> None:
    """Copy weights, in place, into the module parameters that views references."""
    arrays = flatten_tree(weights)
    for name, view in flatten_tree(views).items():
        view.detach().copy_(torch.tensor(arrays[name]))


def create_attention(d_model: int, n_heads: int) -> nn.MultiheadAttention:
    return nn.MultiheadAttention(d_model, n_heads, bias=False, batch_first=True)


def create_layer(
    layer_class: type[nn.Module], d_model: int, n_heads: int, d_hidden: int
) -> nn.Module:
    """Create an encoder or decoder layer whose attention modules have no bias."""
    layer = layer_class(d_model, n_heads, d_hidden, dropout=0.0, batch_first=True)
    layer.self_attn = create_attention(d_model, n_heads)
    if layer_class is nn.TransformerDecoderLayer:
        layer.multihead_attn = create_attention(d_model, n_heads)
    return layer


def add_positional_encoding(x: Tensor) -> Tensor:
    n_positions, d_model = x.shape[-2:]
    frequencies = torch.logspace(0, -1, d_model // 2 + 1, base=10000, dtype=x.dtype)[:-1]
    angles = torch.outer(torch.arange(n_positions, dtype=x.dtype), frequencies)
    return x + torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)


class Transformer(nn.Module):
    def __init__(
        self,
        n_source_words: int,
        n_target_words: int,
        d_model: int,
        n_heads: int,
        d_hidden: int,
        n_encoder_layers: int = 1,
        n_decoder_layers: int = 1,
    ) -> None:
        super().__init__()
        layer_dimensions = d_model, n_heads, d_hidden
        self.source_embedding = nn.Embedding(n_source_words, d_model)
        self.target_embedding = nn.Embedding(n_target_words, d_model)
        self.encoder = nn.ModuleList(
            create_layer(nn.TransformerEncoderLayer, *layer_dimensions)
            for _ in range(n_encoder_layers)
        )
        self.decoder = nn.ModuleList(
            create_layer(nn.TransformerDecoderLayer, *layer_dimensions)
            for _ in range(n_decoder_layers)
        )
        self.output_layer = nn.Linear(d_model, n_target_words)
        self.decoder[-1].multihead_attn.register_forward_pre_hook(
            request_attention_weights, with_kwargs=True
        )
        self.decoder[-1].multihead_attn.register_forward_hook(self._store_cross_weights)

    def _store_cross_weights(
        self, module: nn.Module, args: Any, outputs: tuple[Tensor, Tensor]
    ) -> None:
        self.cross_weights = outputs[1]

    def forward(
        self, source: Tensor, target: Tensor, padding_mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the logits at every target position, and the last layer's cross-attention.

        source, target: ids, (batch, n_source) and (batch, n_target).
        padding_mask: True at the padding positions of source.
        """
        memory = add_positional_encoding(self.source_embedding(source))
        for layer in self.encoder:
            memory = layer(memory, src_key_padding_mask=padding_mask)
        y = add_positional_encoding(self.target_embedding(target))
        causal_mask = nn.Transformer.generate_square_subsequent_mask(target.shape[1], dtype=y.dtype)
        for layer in self.decoder:
            y = layer(y, memory, tgt_mask=causal_mask, memory_key_padding_mask=padding_mask)
        return self.output_layer(y), self.cross_weights


def request_attention_weights(
    module: nn.Module, args: Any, kwargs: dict[str, Any]
) -> tuple[Any, Any]:
    """Override the need_weights=False that a decoder layer passes to its attention module."""
    return args, kwargs | {"need_weights": True, "average_attn_weights": False}
