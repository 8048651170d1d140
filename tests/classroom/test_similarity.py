"""Disguised copies rank first, common code does not, and students' text stays text."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from benchmarks.disguise import disguise_sources
from grader.classroom.similarity import features
from grader.classroom.similarity.comparison import SOLUTIONS_NAME, Author, compare_submissions
from grader.classroom.similarity.feature_cache import NO_FEATURES, FeatureCache
from grader.classroom.similarity.page import render_similarity_page
from grader.classroom.similarity.ranking import CANDIDATE_COUNT, FeatureIndex
from grader.paths import PROJECT_DIRECTORY
from grader.submission.loader import load_submission
from tests.classroom.support import read_scores
from tests.support import COURSE, SOLUTIONS, STUBS, write_sources

TASK_NAMES = {task.name for task in COURSE.tasks.values()}
ORIGINALS = {
    name: load_submission(COURSE, PROJECT_DIRECTORY / "tests/submissions" / name).sources
    for name in ("einsum", "float32", "loops")
}


def create_authors(sources_by_name):
    return [Author(name, sources.copy) for name, sources in sources_by_name.items()]


def rank_pairs(sources_by_name, exercises=("attention",), cache_path=None):
    authors = create_authors(sources_by_name)
    return compare_submissions(COURSE, exercises, authors, 30, cache_path).matches


def get_names(match):
    return {author.name for author in match.left_authors + match.right_authors}


def get_features(source):
    return set(FeatureCache(TASK_NAMES).get_features(source.encode()).tolist())


@pytest.mark.parametrize(
    ("original", "rewritten"),
    [
        ("def f(x): y = x * 2; return y + 1", "def g(a: int):\n 'Doc.'\n return 1 + (2 * a)  # z"),
        ("def f(x): a = x.T; b = -x; return a @ b", "def f(x): b, a = -x, x.T; return a @ b"),
        ("import numpy as np\nnp.sum(x, axis=1)", "x.sum(axis=1)"),
        ("import numpy as np\nnp.exp(x)", "from numpy import exp as e\ne(x)"),
        ("def f(x): x = x / 2; return x < 1", "def f(x): x /= 2; return 1 > x"),
        ("y = 1 if c else 2\nabs(y)", "if c:\n z = 1\nelse:\n z = 2\nabs(z)"),
        ("[i**2 for i in x]", "(j**2 for j in x)"),
        ("N = 3\ndef f(x): return x + N", "def f(x): return x + SIZE\nSIZE = 3"),
        ("class A:\n def run(s): return s.u", "class B:\n def go(t): return t.w"),
        ("try: f()\nexcept E as e: print(e)", "try: f()\nexcept E as error: print(error)"),
    ],
)
def test_equivalent_spelling_has_same_features(original, rewritten):
    assert get_features(original) == get_features(rewritten) != set()


@pytest.mark.parametrize("rewritten", ["def f(x, y): return y - x", "def f(x, y): return x + y"])
def test_different_computation_has_different_features(rewritten):
    assert get_features("def f(x, y): return x - y") != get_features(rewritten)


@pytest.mark.parametrize("edit_rate", [0, 0.3])
@pytest.mark.parametrize("name", [*ORIGINALS, SOLUTIONS_NAME])
def test_disguised_copy_ranks_first(name, edit_rate):
    copy = disguise_sources(ORIGINALS.get(name, SOLUTIONS), TASK_NAMES, 0, edit_rate)
    first_match, second_match, *_ = rank_pairs(ORIGINALS | {"copy": copy})
    assert get_names(first_match) == {name, "copy"}
    assert first_match.score > second_match.score


def test_one_copied_exercise_is_found_among_others():
    exercises = ("attention", "encoder_decoder", "head_sweep")
    copy = SOLUTIONS | {"attention": ORIGINALS["loops"]["attention"], "head_sweep": b""}
    matches = rank_pairs({"loops": ORIGINALS["loops"], "copy": copy}, exercises)
    assert ({"loops", "copy"}, ("attention",)) in [(get_names(m), m.exercises) for m in matches]


def test_stubs_and_ungraded_exercises_are_no_evidence():
    assert rank_pairs({"first": STUBS, "second": STUBS, "empty": {}}, COURSE.exercises) == []
    sources = STUBS | {"attention": SOLUTIONS["attention"]}
    assert rank_pairs({"first": sources, "second": sources}, ["mqa"]) == []
    assert rank_pairs({}) == []


def test_code_that_whole_class_shares_is_discounted():
    def build_class(sharer_count):
        sources = [f"def softmax(x): return x + {index}\n".encode() for index in range(20)]
        sources[:sharer_count] = [
            s + ORIGINALS["loops"]["attention"] for s in sources[:sharer_count]
        ]
        return {str(index): {"attention": source} for index, source in enumerate(sources)}

    assert rank_pairs(build_class(2))[0].score > 0.8
    assert rank_pairs(build_class(20))[0].score < 0.2


def test_many_identical_copies_are_one_match_at_the_top():
    copies = {f"copy {i}": disguise_sources(ORIGINALS["loops"], TASK_NAMES, i) for i in range(6)}
    first_match, *other_matches = rank_pairs(ORIGINALS | copies)
    assert get_names(first_match) == {"loops", *copies}
    assert all(not get_names(match) <= get_names(first_match) for match in other_matches)


def test_index_finds_copies_in_large_class_with_bounded_work():
    rng = np.random.default_rng(0)
    feature_sets = [np.unique(rng.zipf(1.2, 300).astype(np.uint32)) for _ in range(1000)]
    feature_sets += [feature_sets[index][::2] for index in range(10)]
    index = FeatureIndex(feature_sets, [1] * len(feature_sets), NO_FEATURES)
    pairs = [(score, first, second) for first, second, score in index.find_similar_pairs()]
    assert len(pairs) <= (CANDIDATE_COUNT + 1) * len(feature_sets)
    best_pairs = sorted(pair for pair in pairs if pair[1] < pair[2])[-10:]
    assert {pair[1:] for pair in best_pairs} == {(i, 1000 + i) for i in range(10)}


def test_index_finds_copy_whose_every_feature_is_shared_by_many():
    rng = np.random.default_rng(0)
    feature_sets = [np.unique(rng.integers(300, size=40, dtype=np.uint32)) for _ in range(1000)]
    feature_sets.append(feature_sets[0][1:])
    index = FeatureIndex(feature_sets, [1] * len(feature_sets), NO_FEATURES)
    pairs = [pair for pair in index.find_similar_pairs() if pair[0] < pair[1]]
    assert max(pairs, key=lambda pair: pair[2])[:2] == (0, 1000)


def test_rerun_parses_only_new_source_and_damaged_cache_is_rebuilt(tmp_path, monkeypatch):
    cache_path, parsed_sources = tmp_path / "features.npz", []
    rank_pairs(ORIGINALS, cache_path=cache_path)
    sources_by_name = ORIGINALS | {"new": {"attention": ORIGINALS["loops"]["attention"] + b"x + 1"}}
    expected_scores = [match.score for match in rank_pairs(sources_by_name)]
    parse_source = features.parse_source
    monkeypatch.setattr(
        features, "parse_source", lambda s: parsed_sources.append(s) or parse_source(s)
    )
    assert [m.score for m in rank_pairs(sources_by_name, cache_path=cache_path)] == expected_scores
    assert parsed_sources == [sources_by_name["new"]["attention"]]
    for content in (b"", cache_path.read_bytes()[:-100]):
        cache_path.write_bytes(content)
        matches = rank_pairs(sources_by_name, cache_path=cache_path)
        assert [match.score for match in matches] == expected_scores


@pytest.mark.parametrize(
    ("source", "is_compared"),
    [
        (b"def f(:", False),
        (b"\0", False),
        (b"x = 1\n" * features.MAX_SOURCE_BYTES, False),
        (b"x = " + b"(" * 500 + b")" * 500, False),
        (b"x = " + b"1 + " * 900 + b"1", True),
        (b"x = -0x" + b"f" * 9000, True),
        (b"\xef\xbb\xbfx = '\xff\\ud800'\r\n\x0cy = {**x}\rz = [*a for a in x]", True),
    ],
    ids=["syntax", "null", "large", "nested", "deep", "long integer", "encoding"],
)
def test_unusual_file_is_compared_or_listed(source, is_compared):
    sources = {"attention": source, "helper": ORIGINALS["loops"]["attention"]}
    page = render_similarity_page(
        COURSE, ["attention"], create_authors({"a": sources, "b": sources}), None
    )
    assert b"<mark>    " in page
    assert (b"Not compared" not in page) == is_compared


def test_class_run_writes_page_for_all_stored_submissions(run_attnlab, sandbox_support, tmp_path):
    output_directory, source = tmp_path / "out", ORIGINALS["einsum"]["attention"]
    for download, student in (("first", "student a"), ("late", "student b")):
        write_sources(
            tmp_path / download / student, {"attention": source + f"# {student}".encode()}
        )
        process = run_attnlab("class", tmp_path / download, "attention", "--out", output_directory)
        assert process.returncode == 0 and "similarity.html" in process.stdout
    page = (output_directory / "similarity.html").read_text("utf-8")
    first_summary = page.partition("<summary>")[2].partition("</summary>")[0]
    assert "student a" in first_summary and "student b" in first_summary
    assert set(read_scores(output_directory).values()) == {"15"}


def test_browser_shows_counterparts_side_by_side_and_code_as_text(tmp_path):
    if not (executable_path := shutil.which("chromium")):
        pytest.skip("this test needs `chromium` on PATH")
    markup = "</pre><script>document.title = 'ran'</script><img src=x>"
    copy = disguise_sources(ORIGINALS["loops"], TASK_NAMES, 0)
    copy["attention"] += f"\n# {markup} \u202e".encode()
    authors = create_authors(ORIGINALS | {markup: copy})
    path = tmp_path / "similarity.html"
    path.write_bytes(render_similarity_page(COURSE, ["attention"], authors, None))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable_path).new_page()
        page.goto(path.as_uri())
        first_match = page.locator("details").first
        assert page.locator("script, img").count() == 0
        assert markup in first_match.locator("summary").inner_text()
        assert f"# {markup} \\u202e" in first_match.inner_text()
        for task in COURSE.get_tasks(["attention"]):
            blocks = first_match.locator("pre", has_text=f"def {task.name}(").all()
            left_box, right_box = (block.bounding_box() for block in blocks)
            assert left_box["y"] == right_box["y"] and left_box["x"] < right_box["x"]
        assert first_match.locator("mark").first.is_visible()
