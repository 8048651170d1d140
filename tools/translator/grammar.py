"""The translator's parallel corpus. A sentence is a subject, a present-tense verb and an object.

Arabic keeps that order, as in the worked example, and Persian puts the verb last. In both, an
adjective follows its noun.
"""

import hashlib
from collections.abc import Iterator
from functools import cache
from itertools import product

from grader.course.weights import EXAMPLE_SENTENCES

from . import lexicon
from .lexicon import ADJECTIVES, PERSIAN_VERB_SUFFIXES, PERSONS, ZWNJ, Noun, Verb

HELD_OUT_COUNT = 300

# The same phrase or sentence in "en", "ar" and "fa".
Phrase = dict[str, str]


def add_ezafe(noun: str) -> str:
    """Append the ezafe to a Persian noun. It is written only after a vowel."""
    return noun + {"ه": "\u0654", "ا": "ی", "و": "ی"}.get(noun[-1], "")


def inflect_indefinite_accusative(word: str) -> str:
    """Append the Arabic accusative tanwin, unless word ends in the feminine teh marbuta."""
    return word if word.endswith("ة") else word + "\u064bا"


def build_noun_phrase(noun: Noun, adjective: str | None, definite: bool) -> Phrase:
    """Combine noun with an article and an optional adjective. Only objects are indefinite."""
    english, arabic, persian = noun.en, [noun.ar], noun.fa
    if adjective:
        adjective_forms = ADJECTIVES[adjective]
        english = f"{adjective} {english}"
        arabic.append(
            adjective_forms.ar.split()[["he", "she", "they", "they f"].index(noun.person)]
        )
        persian = f"{add_ezafe(persian)} {adjective_forms.fa}"
    if definite:
        article = "" if noun in lexicon.ABSTRACT_NOUNS else "the "
        return {
            "en": article + english,
            "ar": " ".join("ال" + word for word in arabic),
            "fa": persian,
        }
    article = "an " if english[0] in "aeiou" else "a "
    return {
        "en": article + english,
        "ar": " ".join(map(inflect_indefinite_accusative, arabic)),
        "fa": f"یک {persian}",
    }


def generate_subjects() -> Iterator[tuple[Phrase, str]]:
    """Yield each subject and its grammatical person."""
    for pronoun in lexicon.PRONOUNS:
        yield {"en": pronoun.en, "ar": pronoun.ar, "fa": pronoun.fa}, pronoun.person
    for noun in lexicon.ANIMATE_NOUNS:
        for adjective in [None, *noun.adjectives.split()]:
            yield build_noun_phrase(noun, adjective, definite=True), noun.person


def generate_objects(verb: Verb) -> Iterator[Phrase]:
    nouns = {
        noun.en: noun
        for noun in lexicon.ANIMATE_NOUNS + lexicon.INANIMATE_NOUNS + lexicon.ABSTRACT_NOUNS
    }
    for noun in (nouns[name] for name in verb.objects.split()):
        for adjective in [None, *noun.adjectives.split()]:
            if (verb.en, adjective) == ("write", "old"):
                continue
            phrase = build_noun_phrase(noun, adjective, definite=True)
            yield phrase | {"fa": phrase["fa"] + " را"}  # the definite object marker
            # "I love a book" has a specific indefinite object, which Persian marks differently.
            if noun in lexicon.INANIMATE_NOUNS and verb.en != "love":
                yield build_noun_phrase(noun, adjective, definite=False)


def conjugate_verb(verb: Verb, person: str, is_negated: bool) -> Phrase:
    is_third_singular = person in ("he", "she")
    arabic = verb.ar.split()[PERSONS.index(person)]
    *nonverbal_elements, stem = verb.fa.split()
    # Of these verbs, only داشتن forms its present without می.
    prefix = "" if stem == "دار" else f"می{ZWNJ}"
    persian = prefix + stem + PERSIAN_VERB_SUFFIXES[PERSONS.index(person)]
    if is_negated:
        english = f"{'does' if is_third_singular else 'do'} not {verb.en}"
        arabic, persian = f"لا {arabic}", f"ن{persian}"
    else:
        english = verb.en + ("s" if is_third_singular else "")
    return {"en": english, "ar": arabic, "fa": " ".join([*nonverbal_elements, persian])}


@cache
def generate_sentences() -> dict[str, Phrase]:
    """Return every sentence of the grammar, keyed by its English text."""
    sentences = {}
    for (subject, person), verb, is_negated in product(
        generate_subjects(), lexicon.VERBS, (False, True)
    ):
        verb_phrase = conjugate_verb(verb, person, is_negated)
        for object_phrase in generate_objects(verb):
            word_orders = {
                "en": (subject, verb_phrase, object_phrase),
                "ar": (subject, verb_phrase, object_phrase),
                "fa": (subject, object_phrase, verb_phrase),
            }
            sentence = {
                language: " ".join(phrase[language] for phrase in word_order)
                for language, word_order in word_orders.items()
            }
            sentences[sentence["en"]] = sentence
    return sentences


def split_dataset() -> tuple[list[str], list[str]]:
    """Return the English sentences as (training, held out), deterministically."""
    candidates = generate_sentences().keys() - set(EXAMPLE_SENTENCES)
    shuffled_sentences = sorted(
        candidates, key=lambda sentence: hashlib.sha256(sentence.encode()).digest()
    )
    return [*EXAMPLE_SENTENCES, *shuffled_sentences[HELD_OUT_COUNT:]], shuffled_sentences[
        :HELD_OUT_COUNT
    ]
