"""Compare the submissions of a class: each exercise alone, and all of them together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from grader.classroom.similarity.feature_cache import FeatureCache, merge_features
from grader.classroom.similarity.ranking import FeatureIndex
from grader.course import Course
from grader.course.stubs import load_stub
from grader.submission import Sources
from grader.submission.loader import load_submission

SOLUTIONS_NAME = "solutions/"
MIN_SCORE = 0.05


@dataclass(frozen=True, eq=False)
class Author:
    """A student, a group or the course's solutions. Sources are read when needed, not kept."""

    name: str
    load_sources: Callable[[], Sources]
    report_path: str = ""


@dataclass(frozen=True)
class Match:
    """The authors on one side have the same features in `exercises`."""

    score: float
    exercises: tuple[str, ...]
    left_authors: list[Author]
    right_authors: list[Author]
    shared_features: np.ndarray
    weights: np.ndarray  # of shared_features


@dataclass
class Comparison:
    matches: list[Match] = field(default_factory=list)  # in descending order of score
    best_scores: dict[Author, float] = field(default_factory=dict)
    unparsed_files: list[tuple[Author, str]] = field(default_factory=list)


def compare_submissions(
    course: Course,
    exercises: Sequence[str],
    authors: Sequence[Author],
    max_match_count: int,
    cache_path: Path | None = None,
) -> Comparison:
    """Compare `authors` with each other and with the solutions."""
    solutions = load_submission(course, course.solutions_directory).sources
    cache = FeatureCache({task.name for task in course.tasks.values()}, cache_path)
    comparison = Comparison()
    features: dict[Author, dict[str, np.ndarray]] = {}
    for author in (Author(SOLUTIONS_NAME, lambda: solutions), *authors):
        features[author] = {}
        for module, source in select_sources(course, exercises, author.load_sources()).items():
            if (module_features := cache.get_features(source)) is None:
                comparison.unparsed_files.append((author, module))
            else:
                features[author][module] = module_features
    stubs = (cache.get_features(load_stub(course, name).encode()) for name in exercises)
    stub_features = merge_features([array for array in stubs if array is not None])
    cache.save_features()

    matches: list[Match] = []
    for selection in dict.fromkeys([tuple(exercises), *((name,) for name in exercises)]):
        authors_by_features = defaultdict(list)
        for author, features_by_module in features.items():
            arrays = select_sources(course, selection, features_by_module).values()
            authors_by_features[merge_features(arrays).tobytes()].append(author)
        all_matches = _find_matches(selection, authors_by_features, stub_features, comparison)
        matches += _select_matches(all_matches, max_match_count)
    matches.sort(key=lambda match: -match.score)
    comparison.matches = _select_matches(matches, max_match_count)
    return comparison


def select_sources[T](
    course: Course, exercises: Sequence[str], sources: dict[str, T]
) -> dict[str, T]:
    """Keep `exercises` and helper modules. Earlier exercises may be released solutions by now."""
    return {
        module: source
        for module, source in sources.items()
        if module in exercises or module not in course.exercises
    }


def _find_matches(
    exercises: tuple[str, ...],
    authors_by_features: dict[bytes, list[Author]],
    stub_features: np.ndarray,
    comparison: Comparison,
) -> Iterator[Match]:
    """Update `comparison.best_scores`, and yield the matches in descending order of score."""
    feature_sets = [np.frombuffer(content, np.uint32) for content in authors_by_features]
    groups = list(authors_by_features.values())
    feature_index = FeatureIndex(feature_sets, list(map(len, groups)), stub_features)
    scores, best_scores = {}, [0.0] * len(groups)
    for first, second, score in feature_index.find_similar_pairs():
        if first != second or len(groups[first]) > 1:
            scores[min(first, second), max(first, second)] = score
            for index in (first, second):
                best_scores[index] = max(best_scores[index], score)
    for group, score in zip(groups, best_scores, strict=True):
        for author in group:
            comparison.best_scores[author] = max(comparison.best_scores.get(author, 0), score)

    for (first, second), score in sorted(scores.items(), key=lambda item: (-item[1], item[0])):
        if score < MIN_SCORE:
            break
        left, right = groups[first], groups[second]
        if first == second:
            left, right = left[:1], left[1:]
        shared = np.intersect1d(feature_sets[first], feature_sets[second], assume_unique=True)
        yield Match(score, exercises, left, right, shared, feature_index.get_weights(shared))


def _select_matches(matches: Iterable[Match], max_count: int) -> list[Match]:
    """Skip a match whose authors are linked by earlier ones, so that n copies take n - 1 rows."""
    selected_matches: list[Match] = []
    parents: dict[Author, Author] = {}

    def find_root(author: Author) -> Author:
        while (parent := parents.get(author, author)) is not author:
            parents[author] = author = parents.get(parent, parent)  # path halving
        return author

    for match in matches:
        first_root, *other_roots = {
            find_root(author): None for author in match.left_authors + match.right_authors
        }
        if other_roots:
            parents |= dict.fromkeys(other_roots, first_root)
            selected_matches.append(match)
            if len(selected_matches) == max_count:
                break
    return selected_matches
