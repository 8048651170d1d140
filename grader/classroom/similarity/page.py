"""Render similarity.html."""

import ast
import statistics
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from grader.classroom.similarity.alignment import Block, align_blocks, split_blocks
from grader.classroom.similarity.comparison import (
    Author,
    Match,
    compare_submissions,
    select_sources,
)
from grader.classroom.similarity.features import MAX_SOURCE_BYTES
from grader.course import Course
from grader.course.stubs import load_stub
from grader.report.templating import render_template

MIN_MATCH_COUNT = 30
# A larger class has a longer list. Only its first matches show their code, which takes most time.
AUTHORS_PER_LISTED_MATCH, AUTHORS_PER_ALIGNED_MATCH = 5, 30


def render_similarity_page(
    course: Course, exercises: Sequence[str], authors: Sequence[Author], cache_path: Path | None
) -> bytes:
    max_match_count = max(MIN_MATCH_COUNT, len(authors) // AUTHORS_PER_LISTED_MATCH)
    comparison = compare_submissions(course, exercises, authors, max_match_count, cache_path)
    task_names = {task.name for task in course.tasks.values()}
    stub_lines = {*_list_docstring_lines(load_stub(course, name)) for name in exercises}

    def align_match(match: Match) -> list[tuple[Block | None, Block | None]]:
        weights = dict(zip(match.shared_features.tolist(), match.weights.tolist(), strict=True))
        left_blocks, right_blocks = (
            split_blocks(
                select_sources(course, match.exercises, author.load_sources()),
                weights,
                task_names,
                stub_lines,
            )
            for author in (match.left_authors[0], match.right_authors[0])
        )
        return align_blocks(left_blocks, right_blocks, weights)

    return render_template(
        "similarity.html",
        "en",
        exercises=exercises,
        author_count=len(authors),
        comparison=comparison,
        median_score=statistics.median([comparison.best_scores[each] for each in authors] or [0]),
        max_source_kb=MAX_SOURCE_BYTES // 1000,
        aligned_count=max(MIN_MATCH_COUNT, len(authors) // AUTHORS_PER_ALIGNED_MATCH),
        align_match=align_match,
        quote_url=quote,
    ).encode(errors="replace")


def _list_docstring_lines(source: str) -> list[str]:
    lines = source.split("\n")
    return [
        line.strip()
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Module | ast.FunctionDef) and ast.get_docstring(node)
        for line in lines[node.body[0].lineno - 1 : node.body[0].end_lineno]
    ]
