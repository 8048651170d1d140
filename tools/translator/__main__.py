"""Retrain the models in grader/course/weights, and rewrite the list of held-out sentences."""

import click
import torch

from grader.course.weights import LANGUAGES, load_translator
from grader.paths import PACKAGE_DIRECTORY
from solutions.encoder_decoder import translate

from . import example, grammar, train

MODEL_NAMES = ("example", *LANGUAGES)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(MODEL_NAMES))
def main(names: tuple[str, ...]) -> None:
    """Retrain the named models, or all of them."""
    torch.set_num_threads(1)  # the thread count changes the summation order, and so the weights
    _, held_out = grammar.split_dataset()
    (PACKAGE_DIRECTORY / "private" / "held_out.txt").write_text(
        "\n".join(held_out) + "\n", encoding="utf-8"
    )
    for name in names or MODEL_NAMES:
        if name == "example":
            example.train_and_save()
            continue
        train.train_and_save(name)
        translator = load_translator(name)
        exact_match_count = sum(
            translator.decode_target(
                translate(translator.encode_source(source_sentence), translator.model)
            )
            == grammar.generate_sentences()[source_sentence][name]
            for source_sentence in held_out
        )
        click.echo(
            f"{name}: {exact_match_count} of {len(held_out)} held-out sentences match exactly"
        )


if __name__ == "__main__":
    main()
