"""Measure how often a diagnosis finds the mutated line, in code unlike the solutions.

    python -m tools.diagnosis_accuracy [--fraction F] [--seed N] [--verbose] [DIRECTORY...]

It grades a random sample of the mutants that mutmut makes of correct submissions, by default those
in tests/submissions. The exit status is 1 if a rate is below its target.
"""

import random
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import batched
from pathlib import Path

import click

from grader.api import GradingOptions, grade_submission
from grader.course import load_course
from grader.diagnosis.problems import WRONG_VALUE_KINDS
from grader.edition_loader import load_edition
from grader.execution.launcher import WorkerLauncher
from grader.execution.subprocess_executor import SubprocessExecutor
from grader.paths import PROJECT_DIRECTORY
from grader.result import TaskResult
from grader.submission import Sources, Submission
from grader.submission.loader import load_submission
from tools.mutants import Mutant, generate_mutants

TARGET_RATE = 0.85
BATCH_SIZE = 25


@dataclass(frozen=True)
class Trial:
    submission_name: str
    sources: Sources
    exercise: str
    mutant: Mutant

    def is_located(self, task: TaskResult) -> bool:
        """Whether one of the two diagnoses that a report shows has the mutated line."""
        return any(
            location.file == f"{self.exercise}.py" and location.line in self.mutant.line_numbers
            for diagnosis in task.diagnoses[:2]
            if (location := diagnosis.location)
        )


def sample_trials(fraction: float, seed: int, directory: Path) -> list[Trial]:
    course, rng = load_course(), random.Random(f"{seed} {directory.name}")
    sources = load_submission(course, directory).sources
    return [
        Trial(directory.name, sources, exercise, mutant)
        for exercise in course.exercises
        for mutant in generate_mutants(
            exercise, sources[exercise].decode(), lambda: rng.random() < fraction
        )
    ]


def grade_trials(trials: tuple[Trial, ...]) -> list[TaskResult | None]:
    """Return the first task that each mutant fails."""
    course = load_course()
    edition, tasks = load_edition(course), []
    with WorkerLauncher() as launcher:
        create_executor = partial(SubprocessExecutor, launcher)
        for trial in trials:
            submission = Submission(trial.sources | {trial.exercise: trial.mutant.source.encode()})
            options = GradingOptions(course, edition, create_executor, [trial.exercise])
            tasks.append(grade_submission(submission, options).next_task)
    return tasks


@click.command()
@click.argument("directories", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--fraction", default=0.15, help="The share of the mutants to sample.")
@click.option("--seed", default=1)
@click.option("--verbose", is_flag=True, help="List the mutants whose line was not found.")
def main(directories: tuple[Path, ...], fraction: float, seed: int, verbose: bool) -> None:
    default_directories = sorted((PROJECT_DIRECTORY / "tests/submissions").glob("[!_]*/"))
    with ProcessPoolExecutor() as pool:
        trials = [
            trial
            for items in pool.map(
                partial(sample_trials, fraction, seed), directories or default_directories
            )
            for trial in items
        ]
        trials.sort(key=lambda trial: trial.exercise)
        batches = pool.map(grade_trials, batched(trials, BATCH_SIZE, strict=False))
        tasks = [task for batch in batches for task in batch]
    failures = [(trial, task) for trial, task in zip(trials, tasks, strict=True) if task]
    wrong_values = [
        (trial, task)
        for trial, task in failures
        if task.failure and task.failure.problem.kind in WRONG_VALUE_KINDS
    ]
    misses = [(trial, task) for trial, task in wrong_values if not trial.is_located(task)]
    for trial, task in misses if verbose else ():
        print(f"{trial.submission_name} {task.id}: {trial.mutant.mutated_lines}")
        for diagnosis in task.diagnoses[:2]:
            print(f"    {diagnosis.id}: {diagnosis.location and diagnosis.location.text}")
    rates = {
        "Failing mutants with a diagnosis": (
            sum(bool(task.diagnoses) for _, task in failures),
            len(failures),
        ),
        "Wrong values whose line is in the first two": (
            len(wrong_values) - len(misses),
            len(wrong_values),
        ),
    }
    for label, (success_count, total_count) in rates.items():
        print(f"{label}: {success_count} of {total_count}")
    sys.exit(any(part < TARGET_RATE * whole for part, whole in rates.values()))


if __name__ == "__main__":
    main()
