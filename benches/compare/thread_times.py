"""Runs a command, and ends stderr with its CPU time and then each of its threads', in seconds. Needs Linux.

Polling /proc would miss the last work of each thread, and the whole of a short one. A thread that is
traced stays in /proc after its end, until the tracer has waited for it. Only a thread's start and its
signals stop it, so tracing costs next to nothing.
"""

import ctypes
import os
import signal
import sys
from pathlib import Path

# From <sys/ptrace.h> and <sys/wait.h>.
PTRACE_TRACEME, PTRACE_CONT, PTRACE_SETOPTIONS = 0, 7, 0x4200
PTRACE_O_TRACECLONE, PTRACE_O_EXITKILL = 0x8, 0x100000
WALL = 0x40000000


def main(argv: list[str]) -> int:
    ptrace = ctypes.CDLL(None).ptrace
    ptrace.argtypes = [ctypes.c_long] * 4
    process = os.fork()
    if process == 0:
        if ptrace(PTRACE_TRACEME, 0, 0, 0):
            sys.exit("this system does not allow ptrace")
        os.execvp(argv[0], argv)
    # It stops once the command is loaded.
    if not os.WIFSTOPPED(os.waitpid(process, 0)[1]):
        return 2
    ptrace(PTRACE_SETOPTIONS, process, 0, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL)
    ptrace(PTRACE_CONT, process, 0, 0)

    seconds = {}
    while True:
        event = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT | WALL)
        assert event
        thread = event.si_pid
        seconds[thread] = int(Path(f"/proc/{process}/task/{thread}/schedstat").read_bytes().split()[0]) / 1e9
        _, status, usage = os.wait4(thread, WALL)
        if os.WIFSTOPPED(status):
            # Tracing itself causes these two signals. Any other is passed on.
            cause = os.WSTOPSIG(status)
            ptrace(PTRACE_CONT, thread, 0, 0 if cause in (signal.SIGTRAP, signal.SIGSTOP) else cause)
        elif thread == process:
            # The end of the first thread is reported last.
            print(usage.ru_utime + usage.ru_stime, *seconds.values(), file=sys.stderr)
            return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
