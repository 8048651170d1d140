"""Values round-trip, and no bytes from a worker crash the grader, hang it or earn a point."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_st

from grader.engine.comparison import find_mismatch
from grader.engine.value_formatting import format_value
from grader.execution.codec import DTYPES, MalformedFrameError, decode_value, encode_value
from grader.execution.messages import REPLY_PROBLEM_DETAILS
from grader.report import html, terminal
from grader.report import json as json_report
from tests.support import grade_sources

SHAPE_STRATEGY = numpy_st.array_shapes(min_dims=0, min_side=0, max_side=3)
ARRAY_STRATEGY = numpy_st.arrays(st.sampled_from(list(DTYPES.values())), SHAPE_STRATEGY)
PLAIN_VALUE_STRATEGY = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | ARRAY_STRATEGY,
    lambda items: st.lists(items) | st.lists(items).map(tuple) | st.dictionaries(st.text(), items),
    max_leaves=8,
)
JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["<f8", "|O", "|b1", ""]),
    lambda items: (
        st.lists(items) | st.dictionaries(st.sampled_from(["array", "tuple", "dict", "x"]), items)
    ),
    max_leaves=8,
)


def build_payload(structure, buffers=b""):
    text = structure if isinstance(structure, bytes) else json.dumps(structure).encode()
    return len(text).to_bytes(4) + text + buffers


@given(PLAIN_VALUE_STRATEGY)
def test_value_round_trips(value):
    decoded_value = decode_value(encode_value(value))
    np.testing.assert_equal(decoded_value, value)
    assert repr(decoded_value) == repr(value)


@given(
    st.binary()
    | st.builds(build_payload, JSON_VALUES, st.binary())
    | st.builds(build_payload, JSON_VALUES)
)
def test_arbitrary_bytes_are_rejected_or_decode_to_plain_value(data):
    try:
        value = decode_value(data)
    except MalformedFrameError:
        return
    assert repr(decode_value(encode_value(value))) == repr(value)


@pytest.mark.parametrize(
    "data",
    [
        build_payload(b"[" * 100_000),
        build_payload(b"9" * 100_000),
        build_payload({"array": ["|O", 1]}, bytes(8)),
        build_payload({"array": ["<f8", -1]}, bytes(8)),
        build_payload({"array": ["<f8", 10**7, 10**7, 0]}),
        build_payload({"array": ["<f8", 2]}, bytes(8)),
        build_payload(1, b"trailing bytes"),
    ],
    ids=range(7),
)
def test_malformed_bytes_are_rejected(data):
    with pytest.raises(MalformedFrameError):
        decode_value(data)


@given(PLAIN_VALUE_STRATEGY)
def test_arbitrary_value_is_mismatch_with_bounded_text(value):
    matrix = np.array([[0.123, 0.456], [0.789, 0.321]])
    for expected in (matrix, (matrix, matrix), 0.123456, 589_824, [31, 41], "level off"):
        mismatch = find_mismatch(expected, value)
        assert mismatch is not None
        assert len(format_value(mismatch.actual)) < 2000


def build_forging_source(frame):
    """Return a module whose functions write `frame` to every pipe of the worker, then exit."""
    return f"""
import os, stat
def send_frame(*args, **kwargs):
    for descriptor in range(3, 400):
        try:
            if stat.S_ISFIFO(os.fstat(descriptor).st_mode):
                os.write(descriptor, {frame!r})
        except OSError:
            pass
    os._exit(0)
def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return send_frame
""".encode()


def test_forged_reply_gives_report_and_no_points(tmp_path):
    rng = random.Random(0)
    replies = [
        [True, None, "", None],
        [1.0, None, "", 99],
        [1.0, None, "\ud800\x1b[2J", 0],
        [np.zeros((0, 10**6)), None, "", None],
        [np.full((2,) * 12, np.inf), None, "", None],
        [10**400, None, "", None],
        np.array(1.0),
        [None, np.array(1.0), "", None],
        (np.ones(2), None),
        ("statement", np.array(1.0)),
        [None, ["hidden", {}, ""], "", None],
        [None, ["syntax", {}, ""], "", None],
        [None, ["todo", {"function": 1}, ""], "", None],
        *(
            [None, [kind, dict.fromkeys(keys, "{0}`\x1b[2J"), "\x1b[2J"], "", None]
            for kind, keys in REPLY_PROBLEM_DETAILS.items()
        ),
    ]
    payloads = [encode_value(reply) for reply in replies]
    for _ in range(15):
        corrupted_payload = bytearray(rng.choice(payloads[:3]))
        corrupted_payload[rng.randrange(len(corrupted_payload))] = rng.randrange(256)
        payloads.append(bytes(corrupted_payload))
    frames = [len(payload).to_bytes(4) + payload for payload in payloads]
    frames += [bytes(4000), b"\xff" * 4, b"\0\0\1\0truncated", rng.randbytes(99)]
    problem_kinds = set()
    for frame in frames:
        result = grade_sources({"attention": build_forging_source(frame)}, ["attention"], "seed")
        assert result.score == 0
        for report in (
            terminal.render_report(result, "en", tmp_path),
            html.render_report(result, "en"),
        ):
            assert b"\x1b[2J" not in report.encode()
        assert json.loads(json_report.render_report(result, "en"))["score"] == 0
        problem_kinds |= {task.failure.problem.kind for task in result.tasks if task.failure}
    assert {"garbled", "syntax", "package"} <= problem_kinds  # the forged frames were read
