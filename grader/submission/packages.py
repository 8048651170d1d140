"""Recognize the subdirectories that a student's exercise files import as packages."""

from dataclasses import replace
from pathlib import PurePosixPath

from grader.course import Course
from grader.submission.module_names import find_reachable_names
from grader.submission.upload import SourceFile, Upload


def qualify_package_files(course: Course, upload: Upload) -> Upload:
    """Give each file of an imported package its dotted module name, such as "lib.core".

    An `__init__.py` is dropped unless it is in such a package, or has code and is beside an
    exercise file.
    """
    roots = {file.path.parent for file in upload.files if file.module in course.exercises}
    parents = {file.path.parent for file in upload.files}
    package_names = {
        root: find_package_names(course, upload, root)
        for root in sorted(roots)
        if any(root in parent.parents for parent in parents)
    }
    files = []
    for file in upload.files:
        for root, names in package_names.items():
            if root in file.path.parent.parents and file.path.relative_to(root).parts[0] in names:
                files.append(replace(file, module=_get_dotted_name(file, root), is_in_package=True))
                break
        else:
            if file.module != "__init__" or (file.path.parent in roots and file.source.strip()):
                files.append(file)
    return replace(upload, files=files)


def find_package_names(course: Course, upload: Upload, root: PurePosixPath) -> set[str]:
    """Return the names that the exercise files in `root` may import as subdirectories."""
    sources = {
        _get_dotted_name(file, root): file.source
        for file in upload.files
        if root in file.path.parents
    }
    names = find_reachable_names(sources, course.exercises)
    return names - {"exercises", *course.exercises}


def _get_dotted_name(file: SourceFile, root: PurePosixPath) -> str:
    return ".".join([*file.path.parent.relative_to(root).parts, file.module])
