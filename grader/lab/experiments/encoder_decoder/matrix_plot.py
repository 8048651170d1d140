"""Plot the matrices of the worked example."""

import numpy as np
lazy from matplotlib.figure import Figure

from grader.lab.experiment import Measurements
from grader.lab.plot_style import PlotStyle, apply_plot_style, draw_heat_map

# In inches.
FIGURE_WIDTH, CELL_WIDTH, CELL_HEIGHT = 13.0, 0.5, 0.27
LABEL_WIDTH, MIN_WIDTH, TITLE_HEIGHT, PADDING_INCHES = 0.7, 2.3, 0.5, 0.35


@apply_plot_style
def plot_matrices(measurements: Measurements, style: PlotStyle, stage: str = "encoder") -> Figure:
    """Plot every matrix of one stage, numbered, with equal cells."""
    # A flow layout, left to right with wrapping: (matrix, left, top, width, height).
    layout, left, top, bottom = [], 0.0, 0.6, 0.6
    for matrix in measurements["stages"][stage]:
        n_rows, n_columns = np.shape(matrix["values"])
        width, height = CELL_WIDTH * n_columns, CELL_HEIGHT * n_rows
        outer_width = LABEL_WIDTH + max(width + PADDING_INCHES, MIN_WIDTH)
        if left + outer_width > FIGURE_WIDTH:
            left, top = 0.0, bottom
        layout.append((matrix, left + LABEL_WIDTH, top + TITLE_HEIGHT, width, height))
        left, bottom = left + outer_width, max(bottom, top + TITLE_HEIGHT + height + PADDING_INCHES)

    figure = Figure(figsize=(FIGURE_WIDTH, bottom))
    figure.set_layout_engine("none")
    for number, (matrix, x, y, width, height) in enumerate(layout, 1):
        rect = (x / FIGURE_WIDTH, 1 - (y + height) / bottom, width / FIGURE_WIDTH, height / bottom)
        axes = figure.add_axes(rect)
        color_limit = np.nanmax(np.abs(np.array(matrix["values"], dtype=float)), initial=1.0)
        decimal_places = 2 if color_limit >= 10 else 3
        draw_heat_map(
            axes,
            matrix["values"],
            style,
            matrix["rows"],
            matrix["columns"],
            color_limit,
            decimal_places,
        )
        axes.set_aspect("auto")
        axes.tick_params(labelsize=8.5)
        if stage == "weights":
            title = "\n".join(matrix["name"].rsplit(".", 1))
        else:
            key = "matrix_title" if matrix["head"] is None else "head_matrix_title"
            name = style.format_label(f"matrix.{matrix['name']}")
            title = style.format_label(
                f"legend.{key}", number=number, name=name, head=matrix["head"]
            )
        axes.set_title(title, size=9.5, pad=4)
    figure.suptitle(style.format_label(f"stage.{stage}"), y=1 - 0.15 / bottom)
    return figure
