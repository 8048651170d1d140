"""A seccomp filter that allows memory, threads and files, and denies every other system call.

A worker therefore cannot connect a socket, start a process or send a signal.
The layout is that of the kernel's <linux/seccomp.h> and <linux/filter.h>.
"""

import ctypes
import errno
import os
import struct
import sys
from collections.abc import Sequence
from functools import cache

from grader.execution.sandbox.libc import call_prctl

# For each architecture: its audit constant, and its column in the tables below.
ARCHITECTURES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
# fmt: off
ALLOWED_SYSCALLS: dict[str, tuple[int, int | None]] = {
    "read": (0, 63), "write": (1, 64), "readv": (19, 65), "writev": (20, 66), "pread64": (17, 67),
    "close": (3, 57), "lseek": (8, 62), "getdents64": (217, 61), "getcwd": (79, 17),
    "stat": (4, None), "fstat": (5, 80), "lstat": (6, None), "newfstatat": (262, 79),
    "statx": (332, 291), "access": (21, None), "faccessat": (269, 48),
    "readlink": (89, None), "readlinkat": (267, 78), "dup2": (33, None), "dup3": (292, 24),
    "ftruncate": (77, 46), "fsync": (74, 82), "unlink": (87, None), "unlinkat": (263, 35),
    "mmap": (9, 222), "munmap": (11, 215), "mremap": (25, 216), "mprotect": (10, 226),
    "madvise": (28, 233), "brk": (12, 214),
    "rt_sigaction": (13, 134), "rt_sigprocmask": (14, 135), "rt_sigreturn": (15, 139),
    "sigaltstack": (131, 132), "setitimer": (38, 103), "restart_syscall": (219, 128),
    "futex": (202, 98), "set_robust_list": (273, 99), "rseq": (334, 293),
    "sched_yield": (24, 124), "sched_getaffinity": (204, 123),
    "nanosleep": (35, 101), "clock_nanosleep": (230, 115), "clock_gettime": (228, 113),
    "clock_getres": (229, 114), "gettimeofday": (96, 169), "getrusage": (98, 165),
    "times": (100, 153), "poll": (7, None), "ppoll": (271, 73), "select": (23, None),
    "pselect6": (270, 72), "getpid": (39, 172), "gettid": (186, 178), "getuid": (102, 174),
    "geteuid": (107, 175), "getgid": (104, 176), "getegid": (108, 177), "uname": (63, 160),
    "sysinfo": (99, 179), "getrandom": (318, 278), "exit": (60, 93), "exit_group": (231, 94),
    "pwrite64": (18, 68), "fdatasync": (75, 83), "msync": (26, 227), "dup": (32, 23),
    "chdir": (80, 49), "fchdir": (81, 50), "mkdir": (83, None), "mkdirat": (258, 34),
    "rmdir": (84, None), "rename": (82, None), "renameat": (264, 38), "getppid": (110, 173),
    # An event loop. Without sendmsg, a socket cannot hide a descriptor from the usage monitor.
    "epoll_create1": (291, 20), "epoll_ctl": (233, 21), "epoll_wait": (232, None),
    "epoll_pwait": (281, 22), "pipe2": (293, 59), "sendto": (44, 206), "recvfrom": (45, 207),
    "getsockname": (51, 204),
}
# fmt: on
CLONE3, ALL_BITS = 435, 0xFFFFFFFF
THREAD_FLAGS = 0x10400  # CLONE_THREAD and CLONE_FILES, so that all threads share their descriptors
# Read, write or both, and O_TRUNC only with writing: early Landlock lets a reader truncate.
# The mask also denies O_TMPFILE, which creates a file without changing the directory's mtime.
OPEN_MODES = (0x400203, (0, 1, 2, 0x201, 0x202))
# The argument's index, a mask, and the allowed values of (argument & mask).
type Condition = tuple[int, int, tuple[int, ...]]
CONDITIONAL_SYSCALLS: dict[str, tuple[tuple[int, int | None], list[Condition]]] = {
    "clone": ((56, 220), [(0, THREAD_FLAGS, (THREAD_FLAGS,))]),
    "open": ((2, None), [(1, *OPEN_MODES)]),
    "openat": ((257, 56), [(2, *OPEN_MODES)]),
    # Duplicate, descriptor flags, and non-blocking record locks.
    "fcntl": ((72, 25), [(1, ALL_BITS, (0, 1, 2, 3, 5, 6, 1030))]),
    "ioctl": ((16, 29), [(1, ALL_BITS, (0x5421, 0x5451))]),  # non-blocking, close on exec
    # AF_UNIX and SOCK_STREAM: unlike a datagram socket, it can send only to its peer.
    "socketpair": ((53, 199), [(0, ALL_BITS, (1,)), (1, 0xF, (1,))]),
}
BPF_LOAD, BPF_AND, JUMP, JUMP_IF_EQUAL, BPF_RETURN = 0x20, 0x54, 0x05, 0x15, 0x06
RETURN_ALLOW, RETURN_ERRNO = 0x7FFF0000, 0x00050000
PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2


def is_architecture_supported() -> bool:
    return sys.platform == "linux" and os.uname().machine in ARCHITECTURES and sys.maxsize > 2**32


def install_filter() -> None:
    bytecode = compile_filter()
    buffer = ctypes.create_string_buffer(bytecode)
    sock_fprog = struct.pack("HP", len(bytecode) // 8, ctypes.addressof(buffer))
    call_prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, sock_fprog)


@cache
def compile_filter() -> bytes:
    """Return BPF instructions: (opcode, jump offset if true, jump offset if false, operand)."""
    if sys.platform == "win32":
        raise NotImplementedError
    audit_constant, architecture_index = ARCHITECTURES[os.uname().machine]
    allow_instruction, deny_instruction = (
        (BPF_RETURN, 0, 0, RETURN_ALLOW),
        (BPF_RETURN, 0, 0, RETURN_ERRNO | errno.EPERM),
    )
    program = [
        (BPF_LOAD, 0, 0, 4),
        (JUMP_IF_EQUAL, 1, 0, audit_constant),
        deny_instruction,
        (BPF_LOAD, 0, 0, 0),
    ]
    # glibc starts a thread with clone, whose flags a filter can read, only if clone3 is missing.
    program += [(JUMP_IF_EQUAL, 0, 1, CLONE3), (BPF_RETURN, 0, 0, RETURN_ERRNO | errno.ENOSYS)]
    numbers = [row[architecture_index] for row in ALLOWED_SYSCALLS.values()]
    program += _compile_membership_test(
        [syscall_number for syscall_number in numbers if syscall_number is not None]
    )
    program += [(JUMP, 0, 0, 1), allow_instruction]
    for syscall_numbers, conditions in CONDITIONAL_SYSCALLS.values():
        if (syscall_number := syscall_numbers[architecture_index]) is not None:
            block = []
            for argument_index, mask, values in conditions:
                block += [(BPF_LOAD, 0, 0, 16 + 8 * argument_index), (BPF_AND, 0, 0, mask)]
                block += [*_compile_membership_test(values), deny_instruction]
            program += [
                (JUMP_IF_EQUAL, 0, len(block) + 1, syscall_number),
                *block,
                allow_instruction,
            ]
    return b"".join(
        struct.pack("HBBI", *instruction) for instruction in [*program, deny_instruction]
    )


def _compile_membership_test(values: Sequence[int]) -> list[tuple[int, int, int, int]]:
    """Return instructions that skip the next one if the accumulator is one of `values`."""
    return [(JUMP_IF_EQUAL, len(values) - index, 0, value) for index, value in enumerate(values)]
