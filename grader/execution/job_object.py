"""Windows job objects, which limit the processes assigned to them. Importable only on Windows."""

import ctypes
import sys
from ctypes import c_int64, c_size_t, c_uint64, c_void_p
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR
from typing import Any

assert sys.platform == "win32"

JOB_OBJECT_LIMIT_PROCESS_MEMORY, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x100, 0x2000
JOB_OBJECT_EXTENDED_LIMIT_INFORMATION = 9
PROCESS_TERMINATE, PROCESS_SET_QUOTA = 0x1, 0x100
CURRENT_PROCESS_HANDLE = -1


class BasicLimitInformation(ctypes.Structure):
    _fields_ = (
        ("PerProcessUserTimeLimit", c_int64),
        ("PerJobUserTimeLimit", c_int64),
        ("LimitFlags", DWORD),
        ("MinimumWorkingSetSize", c_size_t),
        ("MaximumWorkingSetSize", c_size_t),
        ("ActiveProcessLimit", DWORD),
        ("Affinity", c_size_t),
        ("PriorityClass", DWORD),
        ("SchedulingClass", DWORD),
    )


class ExtendedLimitInformation(ctypes.Structure):
    _fields_ = (
        ("BasicLimitInformation", BasicLimitInformation),
        ("IoInfo", c_uint64 * 6),
        ("ProcessMemoryLimit", c_size_t),
        ("JobMemoryLimit", c_size_t),
        ("PeakProcessMemoryUsed", c_size_t),
        ("PeakJobMemoryUsed", c_size_t),
    )


class ProcessMemoryCounters(ctypes.Structure):
    _fields_ = (
        ("cb", DWORD),
        ("PageFaultCount", DWORD),
        ("WorkingSetAndPoolCounters", c_size_t * 6),
        ("PagefileUsage", c_size_t),  # the commit charge
        ("PeakPagefileUsage", c_size_t),
    )


def create_job(pid: int, max_committed_bytes: int | None = None) -> int:
    """Assign process `pid` to a new job, and return the job's handle. Raise OSError on failure.

    Closing the handle, or exiting, terminates that process and its descendants.
    """
    job_limits = ExtendedLimitInformation()
    job_limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
    if max_committed_bytes is not None:
        job_limits.BasicLimitInformation.LimitFlags |= JOB_OBJECT_LIMIT_PROCESS_MEMORY
        job_limits.ProcessMemoryLimit = max_committed_bytes
    process_handle = _kernel32.OpenProcess(PROCESS_SET_QUOTA | PROCESS_TERMINATE, False, pid)
    try:
        job_handle: int = _kernel32.CreateJobObjectW(None, None)
        try:
            _kernel32.SetInformationJobObject(
                job_handle,
                JOB_OBJECT_EXTENDED_LIMIT_INFORMATION,
                ctypes.byref(job_limits),
                ctypes.sizeof(job_limits),
            )
            _kernel32.AssignProcessToJobObject(job_handle, process_handle)
        except OSError:
            close_handle(job_handle)
            raise
        return job_handle
    finally:
        close_handle(process_handle)


def close_handle(handle: int) -> None:
    _kernel32.CloseHandle(handle)


def get_committed_bytes() -> int:
    """Return the commit charge of this process."""
    counters = ProcessMemoryCounters(cb=ctypes.sizeof(ProcessMemoryCounters))
    _kernel32.K32GetProcessMemoryInfo(CURRENT_PROCESS_HANDLE, ctypes.byref(counters), counters.cb)
    return int(counters.PagefileUsage)


def _check_result(result: Any, *_: object) -> Any:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def _load_kernel32() -> ctypes.WinDLL:
    library = ctypes.WinDLL("kernel32", use_last_error=True)
    for function, result_type, argument_types in (
        (library.AssignProcessToJobObject, BOOL, (HANDLE, HANDLE)),
        (library.CloseHandle, BOOL, (HANDLE,)),
        (library.CreateJobObjectW, HANDLE, (c_void_p, LPCWSTR)),
        (library.K32GetProcessMemoryInfo, BOOL, (HANDLE, c_void_p, DWORD)),
        (library.OpenProcess, HANDLE, (DWORD, BOOL, DWORD)),
        (library.SetInformationJobObject, BOOL, (HANDLE, ctypes.c_int, c_void_p, DWORD)),
    ):
        function.restype, function.argtypes = result_type, argument_types
        function.errcheck = _check_result
    return library


_kernel32 = _load_kernel32()
