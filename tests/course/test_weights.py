"""The worked example, the grammar and the trained translators."""

import pickle

import numpy as np
import pytest

from grader.course.weights import (
    BOS_TOKEN,
    EOS_TOKEN,
    EXAMPLE_SENTENCES,
    LANGUAGES,
    WEIGHTS_DIRECTORY,
    SentenceLengthError,
    UnknownWordsError,
    hand_calculation,
    load_translator,
)
from grader.paths import PACKAGE_DIRECTORY
from solutions import encoder_decoder as transformer
from solutions.attention import causal_mask, scaled_dot_product_attention, softmax
from tools.translator import grammar

HELD_OUT_SENTENCES = (
    (PACKAGE_DIRECTORY / "private" / "held_out.txt").read_text(encoding="utf-8").splitlines()
)


def assert_equal_to_3_decimals(values, expected):
    np.testing.assert_allclose(values, expected, rtol=0, atol=5e-4)


def translate_sentence(name, english_sentence):
    translator = load_translator(name)
    token_ids = transformer.translate(translator.encode_source(english_sentence), translator.model)
    return translator.decode_target(token_ids)


def run_decoder(name, english_text):
    """Return the decoder's output and cross-attention for a finished translation."""
    model, source = load_translator(name).model, load_translator(name).encode_source(english_text)
    target = [model["start"], *transformer.translate(source, model)]
    return transformer.decode(target, transformer.encode(source, model), model)


def test_hand_calculated_embedding_matches_the_solution():
    assert_equal_to_3_decimals(
        transformer.embed([0, 1, 2], hand_calculation.EMBEDDINGS),
        [[0.2, 1.5, 0.1, 1.8], [1.741, 0.84, 0.71, 1.2], [1.309, 0.184, 0.52, 1.9]],
    )


def test_hand_calculated_attention_and_norm_match_the_solution():
    output, weights = scaled_dot_product_attention(
        hand_calculation.Q, hand_calculation.K, hand_calculation.V
    )
    assert_equal_to_3_decimals(weights, [[0.333] * 3, [0.39, 0.39, 0.219], [0.299, 0.533, 0.168]])
    input_vector = transformer.embed([0, 1, 2], hand_calculation.EMBEDDINGS)[2, :3]
    assert_equal_to_3_decimals(input_vector + output[2], [1.608, 0.717, 0.688])
    normalized_output = transformer.add_and_norm(input_vector, output[2], np.ones(3), np.zeros(3))
    assert_equal_to_3_decimals(normalized_output, [1.414, -0.673, -0.741])


def test_hand_calculated_relu_matches_the_solution():
    identity, zero_bias = np.eye(4), np.zeros(4)
    output = transformer.feed_forward(
        hand_calculation.RELU_INPUT, identity, zero_bias, identity, zero_bias
    )
    assert_equal_to_3_decimals(output, [2.1, 0, 1.5, 0])


def test_hand_calculated_masked_softmax_matches_the_solution():
    weights = softmax(np.where(causal_mask(3, 3), hand_calculation.MASKED_SCORES, -np.inf))
    assert_equal_to_3_decimals(weights, [[1, 0, 0], [0.426, 0.574, 0], [0.242, 0.36, 0.398]])


def test_hand_calculated_cross_attention_matches_the_solution():
    keys = hand_calculation.EMBEDDINGS[:, :3]
    _, weights = scaled_dot_product_attention(hand_calculation.CROSS_QUERY[None], keys, keys)
    assert_equal_to_3_decimals(weights, [[0.292, 0.361, 0.347]])


def test_example_model_uses_the_hand_calculation_inputs():
    example_translator = load_translator("example")
    np.testing.assert_array_equal(
        example_translator.model["source_embedding"], hand_calculation.EMBEDDINGS
    )
    assert example_translator.target_words == [
        BOS_TOKEN,
        *hand_calculation.NEXT_WORD_PROBABILITIES,
        EOS_TOKEN,
    ]


def test_example_model_has_high_confidence_and_diagonal_cross_attention():
    model = load_translator("example").model
    assert translate_sentence("example", "I love learning") == "أنا أحب التعلم"
    y, cross_weights = run_decoder("example", "I love learning")
    top_probabilities = softmax(y @ model["w_out"] + model["b_out"]).max(axis=-1)
    assert ((top_probabilities > 0.8) & (top_probabilities < 0.95)).all()
    assert (cross_weights[0].diagonal() > 0.6).all()


# Literal translations, so that an error in the grammar is caught even if the model learned it.
@pytest.mark.parametrize(
    ("english_sentence", "expected_arabic", "expected_persian"),
    [
        ("I love learning", "أنا أحب التعلم", "من یادگیری را دوست دارم"),
        ("she buys a new house", "هي تشتري بيتًا جديدًا", "او یک خانهٔ جدید می‌خرد"),
        ("we do not love music", "نحن لا نحب الموسيقى", "ما موسیقی را دوست نداریم"),
        ("you see the big car", "أنت ترى السيارة الكبيرة", "تو ماشین بزرگ را می‌بینی"),
        (
            "the clever girls do not open the door",
            "البنات الذكيات لا يفتحن الباب",
            "دخترهای باهوش در را باز نمی‌کنند",
        ),
        (
            "the tall student reads a short story",
            "الطالب الطويل يقرأ قصة قصيرة",
            "دانشجوی قدبلند یک داستان کوتاه می‌خواند",
        ),
    ],
)
def test_translations_have_correct_agreement_and_word_order(
    english_sentence, expected_arabic, expected_persian
):
    assert grammar.generate_sentences()[english_sentence] == {
        "en": english_sentence,
        "ar": expected_arabic,
        "fa": expected_persian,
    }
    assert (
        translate_sentence("ar", english_sentence),
        translate_sentence("fa", english_sentence),
    ) == (
        expected_arabic,
        expected_persian,
    )


@pytest.mark.parametrize(("language", "foreign_letters"), [("ar", "کیپچژگ"), ("fa", "كيىة")])
def test_vocabulary_excludes_letters_of_the_other_language(language, foreign_letters):
    assert not set("".join(load_translator(language).target_words)) & set(foreign_letters)


@pytest.mark.parametrize("language", LANGUAGES)
def test_example_and_held_out_translations_match_exactly(language):
    def is_exact_match(english_sentence):
        return (
            translate_sentence(language, english_sentence)
            == grammar.generate_sentences()[english_sentence][language]
        )

    assert all(map(is_exact_match, EXAMPLE_SENTENCES))
    assert sum(map(is_exact_match, HELD_OUT_SENTENCES)) >= 0.95 * len(HELD_OUT_SENTENCES)


def test_training_and_held_out_sets_are_disjoint():
    training_sentences, held_out_sentences = grammar.split_dataset()
    assert held_out_sentences == HELD_OUT_SENTENCES
    assert len(set(training_sentences)) >= 1000
    assert not set(training_sentences) & set(HELD_OUT_SENTENCES)
    assert set(EXAMPLE_SENTENCES) <= set(training_sentences)


@pytest.mark.parametrize(
    ("language", "english_sentence", "expected_alignment"),
    [
        ("ar", "we see the big house", "we see house big"),
        ("fa", "they want a new car", "they a car new want"),
    ],
)
def test_cross_attention_aligns_reordered_words(language, english_sentence, expected_alignment):
    _, cross_weights = run_decoder(language, english_sentence)
    argmax_positions = cross_weights.mean(axis=0).argmax(axis=-1)[:-1]
    assert [
        english_sentence.split()[position] for position in argmax_positions
    ] == expected_alignment.split()


def test_weight_files_total_under_500_kilobytes():
    files = [*WEIGHTS_DIRECTORY.glob("*.npz"), WEIGHTS_DIRECTORY / "example.json"]
    assert len(files) == 3
    assert sum(file.stat().st_size for file in files) < 500_000


def test_cached_weights_are_read_only():
    with pytest.raises(ValueError, match="read-only"):
        load_translator("ar").model["encoder"][0]["self_norm"]["gamma"] += 1


@pytest.mark.parametrize(
    "sentence",
    ["i LOVE Learning", "  I   love\tlearning\r\n", "I love learning.", "I love\xa0learning ?! "],
)
def test_encode_source_ignores_case_whitespace_and_final_punctuation(sentence):
    assert load_translator("example").encode_source(sentence) == [0, 1, 2]


def test_unknown_words_are_listed_once_as_typed():
    with pytest.raises(UnknownWordsError) as error_info:
        load_translator("fa").encode_source("I adore Pizza adore.")
    assert pickle.loads(pickle.dumps(error_info.value)).words == ["adore", "Pizza"]


@pytest.mark.parametrize(("sentence", "word_count"), [("", 0), (" . ", 0), ("love " * 21, 21)])
def test_empty_and_overlong_sentences_raise_length_error(sentence, word_count):
    with pytest.raises(SentenceLengthError) as error_info:
        load_translator("ar").encode_source(sentence)
    assert error_info.value.word_count == word_count
