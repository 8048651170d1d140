"""The messages that both autograders show."""

from grader.i18n import escape_nonprintable, format_message
from grader.publish.hosted.settings import Settings


def format_rejection(reason: str, settings: Settings) -> str:
    """Explain why an upload was not graded. `reason` may quote the student's file names."""
    file_names = ", ".join(f"{exercise}.py" for exercise in settings.exercises)
    resubmit_message = format_message(settings.lang, "upload.refused", files=file_names)
    return f"{resubmit_message}\n{escape_nonprintable(reason)}"
