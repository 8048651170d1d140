"""The settings.json of an autograder. Its keys are literals, so a rename cannot change them."""

import json
from dataclasses import dataclass, field
from typing import Any

from grader.paths import PROJECT_DIRECTORY

SETTINGS_PATH = PROJECT_DIRECTORY / "settings.json"


@dataclass(frozen=True)
class Settings:
    exercises: list[str]
    lang: str
    timeout_seconds: float  # for all the exercises of one submission
    seed: str | None = field(default=None, repr=False)


def serialize_settings(settings: Settings) -> dict[str, Any]:
    return {
        "exercises": settings.exercises,
        "lang": settings.lang,
        "seconds": settings.timeout_seconds,
        "seed": settings.seed,
    }


def deserialize_settings(json_object: dict[str, Any]) -> Settings:
    return Settings(
        exercises=json_object["exercises"],
        lang=json_object["lang"],
        timeout_seconds=json_object["seconds"],
        seed=json_object["seed"],
    )


def load_settings() -> Settings:
    return deserialize_settings(json.loads(SETTINGS_PATH.read_bytes()))
