"""Arrange the code of a match side by side, with each definition opposite its counterpart."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import product

from grader.classroom.similarity.features import DEFINITIONS, extract_features, parse_source
from grader.i18n import escape_nonprintable
from grader.submission import Sources

MIN_MARKED_WEIGHT = 0.6
MAX_BLOCK_COUNT = 150  # for each side, since every two blocks are compared


@dataclass
class Block:
    """A top-level definition, or all of a module's other statements."""

    module: str
    name: str = ""
    lines: list[tuple[int, str, bool]] = field(default_factory=list)  # number, text, is_marked
    shared_features: set[int] = field(default_factory=set)


def split_blocks(
    sources: Sources,
    weights: dict[int, float],
    task_names: Collection[str],
    stub_lines: Collection[str],
) -> list[Block]:
    """Mark the lines with a rare feature of `weights`. Omit blank lines and `stub_lines`."""
    blocks = []
    for module, source in sources.items():
        if not (tree := parse_source(source)):
            continue
        module_block = Block(module)
        blocks.append(module_block)
        blocks_by_line: dict[int, Block] = {}
        for node in tree.body:
            if isinstance(node, DEFINITIONS):
                blocks.append(Block(module, node.name))
                first_line = min(part.lineno for part in (node, *node.decorator_list))
                line_numbers = range(first_line, (node.end_lineno or 0) + 1)
                blocks_by_line |= dict.fromkeys(line_numbers, blocks[-1])
        marked_lines = set()
        features, feature_lines = extract_features(tree, task_names)
        for feature, line_number in zip(features.tolist(), feature_lines, strict=True):
            if feature in weights:
                blocks_by_line.get(line_number, module_block).shared_features.add(feature)
                if weights[feature] >= MIN_MARKED_WEIGHT:
                    marked_lines.add(line_number)
        lines = re.split(r"\r\n|\r|\n", source.decode("utf-8-sig", "replace"))
        for line_number, line in enumerate(lines, 1):
            if line.strip() and line.strip() not in stub_lines:
                text = line if line.isprintable() else escape_nonprintable(line, allowed="\t")
                block = blocks_by_line.get(line_number, module_block)
                block.lines.append((line_number, text, line_number in marked_lines))
    return [block for block in blocks if block.lines]


def align_blocks(
    left_blocks: list[Block], right_blocks: list[Block], weights: dict[int, float]
) -> list[tuple[Block | None, Block | None]]:
    """Pair the blocks greedily: by equal names, and then by the weight that they share."""
    candidates = []
    for (left_index, left), (right_index, right) in product(
        enumerate(left_blocks[:MAX_BLOCK_COUNT]), enumerate(right_blocks[:MAX_BLOCK_COUNT])
    ):
        has_same_name = (left.module, left.name) == (right.module, right.name)
        shared_weight = sum(map(weights.__getitem__, left.shared_features & right.shared_features))
        if has_same_name or shared_weight:
            candidates.append((has_same_name, shared_weight, left_index, right_index))
    counterparts: dict[int, Block] = {}
    unpaired_blocks = dict(enumerate(right_blocks))
    for *_, left_index, right_index in sorted(candidates, reverse=True):
        if left_index not in counterparts and right_index in unpaired_blocks:
            counterparts[left_index] = unpaired_blocks.pop(right_index)
    return [
        *((block, counterparts.get(index)) for index, block in enumerate(left_blocks)),
        *((None, block) for block in unpaired_blocks.values()),
    ]
