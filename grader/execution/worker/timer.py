"""The timeout of a call, enforced inside the worker."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from grader.execution import limits

TICK_SECONDS = 0.05
# Even on a loaded machine, a runnable process gets more CPU time than this between two ticks.
IDLE_CPU_SECONDS = 0.0005

# Takes the frame that was running at the timeout.
type TimeoutCallback = Callable[[FrameType | None], None]


class CallTimer:
    """A deadline that excludes the time spent waiting for a busy CPU. A subclass polls it."""

    def __init__(self, on_timeout: TimeoutCallback) -> None:
        self._on_timeout = on_timeout
        self._deadline = float("inf")
        self._sleep_seconds = 0.0
        self._is_paused = False

    @property
    def _elapsed_seconds(self) -> float:
        return time.process_time() + self._sleep_seconds

    def start_timer(self, timeout_seconds: float) -> None:
        self.set_timeout(timeout_seconds)

    def set_timeout(self, seconds: float) -> None:
        self._deadline = self._elapsed_seconds + seconds

    def stop_timer(self) -> None:
        self.set_timeout(float("inf"))

    @contextmanager
    def limit_statement(self, has_time_budget: bool) -> Iterator[None]:
        """Give a top-level statement the call's remaining time, or at least a minimum."""
        deadline, minimum = self._deadline, limits.MIN_STATEMENT_TIMEOUT_SECONDS
        self.set_timeout(max(deadline - self._elapsed_seconds if has_time_budget else 0, minimum))
        yield
        self.set_timeout(max(deadline - self._elapsed_seconds, minimum))

    @contextmanager
    def pause_polling(self) -> Iterator[None]:
        """Wait for the reference, which has its own timer. The wait does not count as sleep."""
        self._poll_deadline()
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False

    def _poll_deadline(self, frame: FrameType | None = None) -> None:
        if not self._is_paused and self._elapsed_seconds > self._deadline:
            self._on_timeout(frame or sys._getframe())


class ThreadTimer(CallTimer):
    """Polls from a thread, for Windows, whose CPU clock is too coarse to detect sleep.

    Only the executor's wall timeout ends code that sleeps, or C code that holds the GIL.
    """

    def __init__(self, on_timeout: TimeoutCallback) -> None:
        super().__init__(on_timeout)
        # Held during on_timeout, so that a call that then returns cannot send a second reply.
        self._lock = threading.RLock()
        thread_id = threading.get_ident()
        threading.Thread(target=self._run_polling_loop, args=[thread_id], daemon=True).start()

    def set_timeout(self, seconds: float) -> None:
        with self._lock:
            super().set_timeout(seconds)

    def _run_polling_loop(self, thread_id: int) -> None:
        while True:
            time.sleep(TICK_SECONDS)
            with self._lock:
                if not self._is_paused and self._elapsed_seconds > self._deadline:
                    self._on_timeout(sys._current_frames().get(thread_id))
                    return


if sys.platform == "win32":
    PlatformTimer = ThreadTimer
else:

    class SignalTimer(CallTimer):
        """Polls on SIGALRM, and counts sleep as well as CPU time."""

        def __init__(self, on_timeout: TimeoutCallback) -> None:
            super().__init__(on_timeout)
            self._previous_cpu_seconds = 0.0
            signal.signal(signal.SIGALRM, self._handle_tick)

        def start_timer(self, timeout_seconds: float) -> None:
            signal.setitimer(signal.ITIMER_REAL, TICK_SECONDS, TICK_SECONDS)
            super().start_timer(timeout_seconds)

        def set_timeout(self, seconds: float) -> None:
            super().set_timeout(seconds)
            # A loop in C code never runs _handle_tick. SIGPROF terminates the process regardless,
            # with a margin, since the kernel only samples this time.
            signal.setitimer(signal.ITIMER_PROF, max(seconds, 0) * 1.5 + 4 * TICK_SECONDS)

        def stop_timer(self) -> None:
            self._deadline = float("inf")
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_PROF, 0)

        def _handle_tick(self, _signal_number: int, frame: FrameType | None) -> None:
            cpu_seconds = time.process_time()
            if cpu_seconds - self._previous_cpu_seconds < IDLE_CPU_SECONDS and not self._is_paused:
                self._sleep_seconds += TICK_SECONDS
            self._previous_cpu_seconds = cpu_seconds
            self._poll_deadline(frame)

    PlatformTimer = SignalTimer
