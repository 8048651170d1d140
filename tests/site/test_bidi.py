import re

import pytest
from markdown import markdown

from grader.paths import PROJECT_DIRECTORY
from grader.site.extension import LessonExtension
from grader.site.page_context import PageContext
from tests.support import COURSE


@pytest.mark.parametrize(
    ("text", "expected_runs"),
    [
        ("عدد -0.42 است.", ["-0.42"]),
        ("شکل (2, 3) و 2 × 3.", ["(2, 3)", "2 × 3"]),
        ("توجه (attention) و Llama 3.1 70B، و GPT-2", ["(attention)", "Llama 3.1 70B", "GPT-2"]),
        ("گام 3: MHA (با 8 سر)", ["3", "MHA", "8"]),
        ("مقالهٔ DeepSeek-V2: A Strong Model را", ["DeepSeek-V2: A Strong Model"]),
        ("در MHA: 8 سر", ["MHA", "8"]),
        ("من 1/8 إلى 4,096 و-5", ["1/8", "4,096", "5"]),
        ("**عدد -1** و `x = -2` و $-3$ و <b>-4</b>", ["-1", "-4"]),
    ],
)
def test_each_left_to_right_run_is_wrapped_in_one_bdi_element(text, expected_runs):
    context = PageContext(COURSE, PROJECT_DIRECTORY / "docs", "fa")
    html = markdown(text, extensions=[LessonExtension(context, "fa/page.md")])
    assert re.findall(r'<bdi[^>]* dir="ltr">(.*?)</bdi>', html) == expected_runs
