"""Grade uploads in parallel, or reuse their results. Only pending uploads are in memory."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future
from functools import partial
from queue import Empty, SimpleQueue

from grader.classroom.job import Job, JobFailure, JobOutcome, JobRunner
from grader.errors import GraderError
from grader.report.progress import show_progress

PENDING_JOBS_PER_PROCESS = 3  # so that no process waits for its next job

# The work for one submitter. It yields a job with its score key, and is sent the outcome.
type Workflow = Generator[tuple[str, Job], JobOutcome]


class GradingQueue:
    def __init__(self, runner: JobRunner) -> None:
        self._runner = runner
        # By score key. The members of a group, for example, wait for one job.
        self._waiting_workflows: dict[str, list[Workflow]] = {}
        # Unlike concurrent.futures.wait, this holds no lock that Ctrl-C could leave acquired.
        self._completed_jobs: SimpleQueue[tuple[str, Future[JobOutcome]]] = SimpleQueue()
        self._completed_count = 0

    def run_workflows(self, workflows: Iterable[Workflow], total_count: int) -> None:
        with show_progress("Grading") as on_progress:

            def wait_for_jobs(max_pending_count: int) -> None:
                while True:
                    on_progress(self._completed_count, total_count)
                    if len(self._waiting_workflows) <= max_pending_count:
                        return
                    self._collect_outcome()

            for workflow in workflows:
                self._advance_workflow(workflow, workflow.__next__)
                wait_for_jobs(PENDING_JOBS_PER_PROCESS * self._runner.get_concurrency())
            wait_for_jobs(0)

    def _advance_workflow(self, workflow: Workflow, resume: Callable[[], tuple[str, Job]]) -> None:
        try:
            score_key, job = resume()
        except StopIteration:
            self._completed_count += 1
            return
        if score_key not in self._waiting_workflows:
            future = self._runner.submit_job(job)
            future.add_done_callback(lambda _: self._completed_jobs.put((score_key, future)))
        self._waiting_workflows.setdefault(score_key, []).append(workflow)

    def _collect_outcome(self) -> None:
        """Deliver the outcome of one job, if any completes within a second."""
        try:
            score_key, future = self._completed_jobs.get(timeout=1)
        except Empty:
            self._runner.get_concurrency()  # raises if the cluster is unreachable
            return
        outcome = _get_outcome(future)
        for workflow in self._waiting_workflows.pop(score_key):
            self._advance_workflow(workflow, partial(workflow.send, outcome))


def _get_outcome(future: Future[JobOutcome]) -> JobOutcome:
    try:
        return future.result()
    except GraderError:
        raise
    except CancelledError:
        raise GraderError("The scheduler is unreachable. Run the same command to resume.") from None
    except Exception as error:  # such as Dask's KilledWorker
        return JobFailure(f"{type(error).__name__}: {error}")
