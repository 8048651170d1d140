"""The translator's vocabulary, in English, Modern Standard Arabic and standard Persian."""

from typing import NamedTuple

ZWNJ = "\u200c"  # zero-width non-joiner


class Noun(NamedTuple):
    en: str
    ar: str  # without the article
    fa: str
    # The agreement class, one of PERSONS. "they f" is the feminine plural.
    person: str
    adjectives: str = ""  # space-separated keys of ADJECTIVES that can modify it


class Adjective(NamedTuple):
    ar: str  # the forms for he, she, they and "they f"; inanimate nouns need the first two
    fa: str


class Verb(NamedTuple):
    en: str
    ar: str  # the forms for PERSONS, in order
    fa: str  # the present stem, after the nonverbal element of a compound verb
    objects: str


PERSONS = ("I", "you", "he", "she", "we", "they", "they f")
PERSIAN_VERB_SUFFIXES = ("م", "ی", "د", "د", "یم", "ند", "ند")

# Where English is ambiguous, "you" is singular and the Arabic form is masculine.
PRONOUNS = [
    Noun("I", "أنا", "من", "I"),
    Noun("you", "أنت", "تو", "you"),
    Noun("he", "هو", "او", "he"),
    Noun("she", "هي", "او", "she"),
    Noun("we", "نحن", "ما", "we"),
    Noun("they", "هم", f"آن{ZWNJ}ها", "they"),
]

PERSON_ADJECTIVES = "tall clever kind"
ANIMATE_NOUNS = [
    Noun("boy", "ولد", "پسر", "he", PERSON_ADJECTIVES),
    Noun("girl", "بنت", "دختر", "she", PERSON_ADJECTIVES),
    Noun("teacher", "معلم", "معلم", "he", PERSON_ADJECTIVES),
    Noun("student", "طالب", "دانشجو", "he", PERSON_ADJECTIVES),
    Noun("boys", "أولاد", "پسرها", "they", PERSON_ADJECTIVES),
    Noun("girls", "بنات", "دخترها", "they f", PERSON_ADJECTIVES),
    # The Arabic form of "teachers" is nominative, so it is never an object.
    Noun("teachers", "معلمون", "معلمان", "they", PERSON_ADJECTIVES),
    Noun("students", "طلاب", "دانشجویان", "they", PERSON_ADJECTIVES),
]

APPEARANCE_ADJECTIVES = "big small new old beautiful"
INANIMATE_NOUNS = [
    Noun("book", "كتاب", "کتاب", "he", "small new old"),
    Noun("letter", "رسالة", "نامه", "she", "short long new"),
    Noun("story", "قصة", "داستان", "she", "short long new beautiful"),
    Noun("house", "بيت", "خانه", "he", APPEARANCE_ADJECTIVES),
    Noun("car", "سيارة", "ماشین", "she", APPEARANCE_ADJECTIVES),
    Noun("city", "مدينة", "شهر", "she", APPEARANCE_ADJECTIVES),
    Noun("door", "باب", "در", "he", "big small old"),
    Noun("window", "نافذة", "پنجره", "she", "big small old"),
]

# These have no article in English, but are definite in Arabic and Persian.
ABSTRACT_NOUNS = [
    Noun("learning", "تعلم", "یادگیری", "he"),
    Noun("music", "موسيقى", "موسیقی", "she"),
    Noun("nature", "طبيعة", "طبیعت", "she"),
]

ADJECTIVES = {
    "tall": Adjective("طويل طويلة طوال طويلات", "قدبلند"),
    "clever": Adjective("ذكي ذكية أذكياء ذكيات", "باهوش"),
    "kind": Adjective("لطيف لطيفة لطفاء لطيفات", "مهربان"),
    "big": Adjective("كبير كبيرة", "بزرگ"),
    "small": Adjective("صغير صغيرة", "کوچک"),
    "new": Adjective("جديد جديدة", "جدید"),
    "old": Adjective("قديم قديمة", "قدیمی"),
    "beautiful": Adjective("جميل جميلة", "زیبا"),
    "short": Adjective("قصير قصيرة", "کوتاه"),
    "long": Adjective("طويل طويلة", "طولانی"),
}

VERBS = [
    Verb(
        "love",
        "أحب تحب يحب تحب نحب يحبون يحببن",
        "دوست دار",
        "learning music nature book letter story house car city boy girl teacher student",
    ),
    Verb(
        "see",
        "أرى ترى يرى ترى نرى يرون يرين",
        "بین",
        "book letter house car city door window boy girl teacher student",
    ),
    Verb("read", "أقرأ تقرأ يقرأ تقرأ نقرأ يقرؤون يقرأن", "خوان", "book letter story"),
    Verb("write", "أكتب تكتب يكتب تكتب نكتب يكتبون يكتبن", "نویس", "book letter story"),
    Verb("want", "أريد تريد يريد تريد نريد يريدون يردن", "خواه", "book house car"),
    Verb("buy", "أشتري تشتري يشتري تشتري نشتري يشترون يشترين", "خر", "book house car"),
    Verb("open", "أفتح تفتح يفتح تفتح نفتح يفتحون يفتحن", "باز کن", "book letter door window"),
]
