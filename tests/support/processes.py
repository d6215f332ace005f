"""Runs functions and programs on real processes, under a hard time limit.

With root, each run has a network of its own that reaches nothing else. Whatever a run started is
killed when it ends.
"""

import contextlib
import ctypes
import faulthandler
import functools
import multiprocessing
import multiprocessing.connection
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import traceback

import pytest

from plait import _hosts

# For barriers, events and values that the ranks of one run share.
forked = multiprocessing.get_context("fork")

_PR_SET_PDEATHSIG = 1
_GRACE_SECONDS = 2  # How long the other ranks get to report once one has failed.
_why_no_hosts = functools.cache(_hosts.unavailable)


def run_ranks(ranks, function, *, timeout=60, env=None, lost=(), rate=None):
    """Calls `function(rank)` in forked processes, and returns the results in rank order.

    `ranks` is a number, or a list with the number on each host, such as `[2, 1]`; `rate` then
    limits the links. Each process has torchrun's variables, and `env`. The ranks in `lost` are
    expected to die or stall: nobody waits for them, and their result is None.
    """
    with _placed(ranks, rate) as places, contextlib.ExitStack() as cleanup:
        processes, pending = [], {}
        for rank, (host, variables) in enumerate(places):
            receiver, sender = forked.Pipe(duplex=False)
            arguments = (function, rank, host, variables | (env or {}), sender)
            processes.append(forked.Process(target=_rank_main, args=arguments))
            processes[rank].start()
            cleanup.callback(processes[rank].join)
            cleanup.callback(processes[rank].kill)
            cleanup.callback(_kill_group, processes[rank].pid)
            cleanup.enter_context(receiver)
            sender.close()
            if rank not in lost:
                pending[receiver] = rank
        return _collect(processes, pending, timeout)


def run_programs(ranks, command, *, timeout=60, env=None, check=True):
    """Runs `command` once for each rank, with torchrun's variables; returns CompletedProcesses."""
    with _placed(ranks, None) as places:
        jobs = [(host, variables | (env or {})) for host, variables in places]
        return _run_together(command, jobs, timeout, check)


def run_program(command, *, timeout=60, env=None, check=True):
    """Runs one command, such as a launcher, and returns its CompletedProcess."""
    with _placed(1, None) as [(host, _)]:
        return _run_together(command, [(host, env or {})], timeout, check)[0]


@contextlib.contextmanager
def network(count, rate=None):
    """`plait._hosts.network`, or a skipped test where namespaces cannot be made."""
    if reason := _why_no_hosts():
        pytest.skip(reason)
    with _hosts.network(count, rate) as made:
        yield made


@contextlib.contextmanager
def _placed(ranks, rate):
    """Each rank's host (None for the machine's own network) and variables."""
    if not isinstance(ranks, int):
        with network(len(ranks), rate) as made:
            yield _torchrun_places(made.hosts, ranks)
    elif _why_no_hosts():
        yield _torchrun_places([None], [ranks])
    else:
        with _hosts.isolated_host() as host:
            yield _torchrun_places([host], [ranks])


def _torchrun_places(hosts, counts):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    places = []
    for index, (host, count) in enumerate(zip(hosts, counts, strict=True)):
        for local_rank in range(count):
            variables = {
                "RANK": len(places),
                "WORLD_SIZE": sum(counts),
                "LOCAL_RANK": local_rank,
                "LOCAL_WORLD_SIZE": count,
                "GROUP_RANK": index,
                "GROUP_WORLD_SIZE": len(counts),
                "MASTER_ADDR": hosts[0].address if host else "127.0.0.1",
                "MASTER_PORT": port,
                "GLOO_SOCKET_IFNAME": host.interface if host else "lo",
            }
            places.append((host, {name: str(value) for name, value in variables.items()}))
    return places


def _move_in(host):
    os.setsid()
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # A shell starts background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if host:
        host.enter()


def _kill_group(leader):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def _rank_main(function, rank, host, variables, sender):
    try:
        _move_in(host)
        os.environ.update(variables)
        faulthandler.register(signal.SIGUSR1, file=sys.__stderr__)
        sender.send((True, function(rank)))
    except BaseException:
        sender.send((False, traceback.format_exc()))


def _collect(processes, pending, timeout):
    results, failures = [None] * len(processes), []
    deadline = time.monotonic() + timeout
    while pending and (left := deadline - time.monotonic()) > 0:
        for receiver in multiprocessing.connection.wait(pending, left):
            rank = pending.pop(receiver)
            try:
                passed, value = receiver.recv()
            except EOFError:
                processes[rank].join(_GRACE_SECONDS)
                passed, value = False, f"ended with exit code {processes[rank].exitcode}"
            if passed:
                results[rank] = value
            else:
                failures.append(f"rank {rank}: {value}")
                deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
    for rank in pending.values():
        failures.append(f"rank {rank} did not finish; its stack is on stderr")
        os.kill(processes[rank].pid, signal.SIGUSR1)
        time.sleep(0.1)
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
    return results


def _run_together(command, jobs, timeout, check):
    command = [str(word) for word in command]
    deadline = time.monotonic() + timeout
    with contextlib.ExitStack() as cleanup:
        started = []
        for host, variables in jobs:
            out, err = (cleanup.enter_context(tempfile.TemporaryFile("w+")) for _ in range(2))
            process = subprocess.Popen(
                command,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                preexec_fn=functools.partial(_move_in, host),
            )
            cleanup.callback(_stop, process)
            started.append((process, out, err))
        for process, _, _ in started:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
        results = [
            subprocess.CompletedProcess(command, process.returncode, _text(out), _text(err))
            for process, out, err in started
        ]
    codes = [result.returncode for result in results]
    if None in codes or (check and any(codes)):
        output = "\n".join(result.stdout + result.stderr for result in results)
        pytest.fail(f"{command} gave the exit codes {codes} (None: timed out)\n{output}", False)
    return results


def _stop(process):
    # A launcher's workers have process groups of their own, so it gets a chance to end them.
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    _kill_group(process.pid)
    process.wait()


def _text(file):
    file.seek(0)
    return file.read()
