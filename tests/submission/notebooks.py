"""Build notebooks in the layouts that editors save."""

import json
import re


def split_source(source):
    """Return a cell for the imports, and one for each function."""
    return [cell.strip("\n") for cell in re.split(r"(?m)^(?=def )", source.decode())]


def build_notebook(cells, editor="jupyter", outputs=()):
    """The first cell is Markdown, so `cells[0]` is cell 2."""
    cell_objects = [
        {"cell_type": "markdown", "metadata": {}, "source": ["# Notes\n", "def softmax(: √"]},
        *(
            {
                "cell_type": "code",
                "execution_count": len(cells) - index,
                "metadata": {},
                "outputs": list(outputs),
                "source": code.splitlines(keepends=True),
            }
            for index, code in enumerate(cells)
        ),
    ]
    notebook = {"cells": cell_objects, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    if editor == "colab":  # the cells come last, and have their ids in the metadata
        for index, cell in enumerate(cell_objects):
            cell["metadata"] = {"id": f"id{index}"}
        notebook = {"nbformat": 4, "nbformat_minor": 0, "metadata": {"colab": {"provenance": []}}}
        return json.dumps(notebook | {"cells": cell_objects}, separators=(",", ":")).encode()
    if editor == "windows":
        for cell in cell_objects:
            cell["source"] = "".join(cell["source"]).replace("\n", "\r\n")
        text = json.dumps(notebook, indent=1, ensure_ascii=False)
        return text.replace("\n", "\r\n").encode("utf-8-sig")
    if editor == "version_3":
        for cell in cell_objects[1:]:
            cell["input"] = cell.pop("source")
        notebook = {"metadata": {}, "nbformat": 3, "worksheets": [{"cells": cell_objects}]}
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode()
