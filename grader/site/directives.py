"""Render a `::: name arguments` paragraph with the Jinja template templates/<name>.html."""

from dataclasses import replace
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from grader.i18n import LANGUAGES, RIGHT_TO_LEFT_LANGUAGES
from grader.site.formulas import render_mathml
from grader.site.page_context import PageContext, format_value

JINJA_ENVIRONMENT = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
JINJA_ENVIRONMENT.globals.update(RIGHT_TO_LEFT_LANGUAGES=RIGHT_TO_LEFT_LANGUAGES, zip=zip)
JINJA_ENVIRONMENT.filters.update(render_mathml=render_mathml, format_value=format_value)


def render_directive(context: PageContext, name: str, arguments: list[str]) -> str:
    template = JINJA_ENVIRONMENT.get_template(f"{name}.html")
    return template.render(
        arguments=arguments,
        course=context.course,
        language=context.language,
        strings=context.strings,
        get_value=context.get_value,
        other_contexts=[
            replace(context, language=language)
            for language in LANGUAGES
            if language != context.language
        ],
    ).strip()
