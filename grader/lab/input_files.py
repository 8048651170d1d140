"""Read a file that a FileOption names."""

from pathlib import Path

from grader.errors import GraderError
from grader.lab.messages import format_message


def read_input_file(path: Path, max_megabytes: int, lang: str) -> bytes:
    max_bytes = max_megabytes * 10**6
    try:
        with path.open("rb") as stream:
            content = stream.read(max_bytes + 1)
    except OSError as error:
        message = format_message(lang, "input.read_error", file=path, cause=error.strerror)
        raise GraderError(message) from None
    if len(content) > max_bytes:
        raise GraderError(format_message(lang, "input.too_large", file=path, mb=max_megabytes))
    return content
