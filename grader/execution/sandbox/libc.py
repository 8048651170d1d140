"""System calls that the os module does not wrap."""

import ctypes
import os
from functools import cache


def call_prctl(option: int, value: int, pointer: bytes | None = None) -> None:
    _check_status(_load_libc().prctl(option, ctypes.c_ulong(value), pointer, None, None))


def invoke_syscall(number: int, *args: object) -> int:
    return _check_status(_load_libc().syscall(number, *args))


@cache
def _load_libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _check_status(status: int) -> int:
    if status < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return status
