"""Find the pairs of feature sets that share the most rare features, without comparing all pairs."""

from collections.abc import Iterator, Sequence

import numpy as np

# Added to each set's total weight. Without it, two short and ordinary answers would be as similar
# as two long and unusual ones. A feature that only one pair shares weighs 1.
EVIDENCE_PRIOR = 25
# Together these bound the work for one set, whatever the number of sets.
MAX_PROBED_FEATURE_COUNT = 128
MAX_VOTE_COUNT = 10_000
CANDIDATE_COUNT = 8


class FeatureIndex:
    """An inverted index of `feature_sets`, each of which is an array of distinct features.

    `owner_counts` has the number of submissions with each set. `stub_features` weigh nothing.
    """

    def __init__(
        self,
        feature_sets: Sequence[np.ndarray],
        owner_counts: Sequence[int],
        stub_features: np.ndarray,
    ) -> None:
        sizes = list(map(len, feature_sets))
        features = np.concatenate(feature_sets)
        order = np.argsort(features, kind="stable")
        self._features, self._starts, self._counts = np.unique(
            features[order], return_index=True, return_counts=True
        )
        # The indices of the sets that have each feature, one feature after another.
        self._postings = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)[order]
        feature_ids = np.empty(len(features), np.int32)
        feature_ids[order] = np.repeat(np.arange(len(self._counts), dtype=np.int32), self._counts)
        self._feature_ids = np.split(feature_ids, np.cumsum(sizes)[:-1])

        # Identical submissions count logarithmically, or many copies would hide each other.
        multiplicities = 1 + np.log2(owner_counts)
        frequencies = np.bincount(feature_ids, multiplicities.repeat(sizes))
        self._weights = _compute_weights(frequencies, multiplicities.sum())
        self._weights[np.isin(self._features, stub_features)] = 0
        self._totals = [self._weights[ids].sum() + EVIDENCE_PRIOR for ids in self._feature_ids]

    def get_weights(self, features: np.ndarray) -> np.ndarray:
        """Every one of `features` must be in the index."""
        return self._weights[np.searchsorted(self._features, features)]

    def find_similar_pairs(self) -> Iterator[tuple[int, int, float]]:
        """Yield two indices and their weighted cosine similarity: of each set with itself, and
        with its best matches."""
        own_weights = np.zeros_like(self._weights)
        for index, feature_ids in enumerate(self._feature_ids):
            own_weights[feature_ids] = self._weights[feature_ids]
            for other_index in (index, *self._find_candidates(index)):
                shared_weight = own_weights.take(self._feature_ids[other_index]).sum()
                norm = (self._totals[index] * self._totals[other_index]) ** 0.5
                yield index, other_index, float(shared_weight / norm)
            own_weights[feature_ids] = 0

    def _find_candidates(self, index: int) -> list[int]:
        """The rarest features that set `index` shares vote for the other sets that have them."""
        feature_ids = self._feature_ids[index]
        feature_ids = feature_ids[self._counts[feature_ids] > 1]
        feature_ids = feature_ids[np.argsort(self._counts[feature_ids], kind="stable")]
        ends = np.cumsum(self._counts[feature_ids[:MAX_PROBED_FEATURE_COUNT]])
        ends = ends[ends <= MAX_VOTE_COUNT]
        feature_ids = feature_ids[: len(ends)]
        counts = self._counts[feature_ids]
        # The ranges of _postings that belong to these features, concatenated.
        offsets = np.repeat(self._starts[feature_ids] + counts - ends, counts)
        votes = self._postings[offsets + np.arange(len(offsets))]
        others, vote_counts = np.unique(votes[votes != index], return_counts=True)
        return others[np.argsort(-vote_counts, kind="stable")[:CANDIDATE_COUNT]].tolist()


def _compute_weights(frequencies: np.ndarray, population_size: float) -> np.ndarray:
    """Inverse document frequency: 1 for at most two owners, and 0 for the whole population."""
    other_count = max(population_size - 1, 2)
    return 1 - np.log(np.clip(frequencies - 1, 1, other_count)) / np.log(other_count)
