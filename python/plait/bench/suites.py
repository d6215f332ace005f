"""The suites of `plait bench collectives`. Each adds what it finds to the `Findings`."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from plait import _hosts
from plait.bench import installation, launch, measure, targets, traffic
from plait.bench.cases import (
    COLLECTIVES,
    DDP,
    DDP_WITH_VIEWS,
    KIB,
    MIB,
    OTHERS,
    SIZES,
    Case,
    Request,
)
from plait.bench.comparison import Comparison, Round, Target, compare, stand_ins
from plait.bench.peers import PEERS, SYSTEM_MPI, Peer
from plait.bench.ranks import Job
from plait.bench.report import Findings

GLOO = "gloo"
UNLIMITED = "unlimited"

_GLOO_TUNINGS = ("default", "pinned")
TUNINGS = sorted({*_GLOO_TUNINGS, *(t.name for peer in PEERS.values() for t in peer.tunings)})

_CROWDED_SIZES = (8, 4 * KIB, 64 * KIB, MIB, 5_000_012)
_HOST_SIZES = (4 * KIB, MIB, 5_000_012, 16 * MIB)
_SLOW_LINK = "1gbit"
_REPEATS = 2

# The rounds of each peer and tuning.
Launches = dict[str, list[Round]]


@dataclass(frozen=True)
class Suites:
    request: Request
    findings: Findings

    def allreduce(self) -> None:
        cases = self.request.cases(["allreduce"], SIZES)
        for ranks in self._ranks(cases):
            launches = self._beside_mpi(cases, ranks, launch.cores())
            self._record("From C++", ranks, launches, targets.ALLREDUCE)

    def others(self) -> None:
        cases = self.request.cases(OTHERS, SIZES)
        for ranks in self._ranks(cases):
            launches = self._beside_mpi(cases, ranks, launch.cores())
            self._record("Other collectives from C++", ranks, launches, targets.OTHER_COLLECTIVES)

    def python(self) -> None:
        cases = self.request.cases(COLLECTIVES, SIZES)
        for ranks in self._ranks(cases):
            launches = self._beside_gloo("collectives", cases, ranks)
            for setting, collectives, goals in (
                ("From Python", ["allreduce"], targets.PYTHON_ALLREDUCE),
                ("Other collectives from Python", OTHERS, targets.PYTHON_OTHERS),
            ):
                if any(case.collective in collectives for case in cases):
                    self._record(setting, ranks, _only(launches, collectives), goals)

    def ddp(self) -> None:
        steps = replace(self.request, collectives=()).cases([DDP, DDP_WITH_VIEWS], [32 * MIB])
        for ranks in self._ranks(steps):
            self._record(
                "DDP step", ranks, self._beside_gloo("ddp", steps, ranks), targets.DDP_STEP
            )

    def crowded(self) -> None:
        cases = self.request.cases(COLLECTIVES, _CROWDED_SIZES)
        for ranks in self._ranks(cases, 4):
            launches = self._beside_mpi(cases, ranks, launch.cores()[:2])
            self._record("From C++ on 2 cores", ranks, launches, targets.CROWDED)

    def hosts(self) -> None:
        if reason := _hosts.unavailable():
            raise installation.MissingError(reason)
        for link in self.request.links or [_SLOW_LINK, UNLIMITED]:
            with _network(link) as network:
                for ranks in self.request.ranks or [2, 4]:
                    self._hosts_beside_gloo(network, link, ranks)
                    if ranks == 2:
                        self._hosts_beside_mpi(network, link)

    def compressed(self) -> None:
        if reason := _hosts.unavailable():
            raise installation.MissingError(reason)
        cases = self.request.cases(["allreduce"], [16 * MIB])
        job = Job(cases, self.request.effort, batch_scheduling=True, one_host=False)
        for link in (self.request.links or [_SLOW_LINK]) if cases else []:
            launches: Launches = {}
            with _network(link) as network:
                run = partial(measure.time_torch, "compressed", job, network.hosts)
                self._time(launches, "Gloo", "", run)
            goals = targets.COMPRESSED if link == _SLOW_LINK else []
            self._record(f"Gradients at rel_error 1e-3, {link} link", 2, launches, goals)

    def traffic(self) -> None:
        collectives = [c for c in COLLECTIVES if c not in ("sendrecv", "barrier")]
        if cases := self.request.cases(collectives, [MIB]):
            traffic.count(cases, self.request.ranks or [8, 32, 128], self.findings)

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Notes what is missing or fails, and lets the run go on."""
        try:
            yield
        except installation.MissingError as error:
            self.findings.left_out[name] = str(error)
        except launch.LaunchError as error:
            self.findings.failures[name] = str(error)

    def _ranks(self, cases: Sequence[Case], default: int = 2) -> Sequence[int]:
        return (self.request.ranks or [default]) if cases else []

    def _record(self, title: str, ranks: int, launches: Launches, goals: Sequence[Target]) -> None:
        comparisons = compare(launches)
        self.findings.comparisons[f"{title}, {ranks} ranks"] = comparisons
        self.findings.verdicts += [goal.judge(comparisons) for goal in goals if goal.ranks == ranks]

    def _time(
        self, launches: Launches, peer: str, tuning: str, run: Callable[[], measure.Timing]
    ) -> None:
        label = _label(peer, tuning)
        if sys.stderr.isatty():
            print(f"\r\x1b[K{label}\r", end="", file=sys.stderr, flush=True)
        with self.attempt(label):
            timing = run()
            launches.setdefault(label, []).extend(timing.rounds)
            self.findings.versions[peer] = timing.version

    def _beside_mpi(self, cases: Sequence[Case], ranks: int, cpus: Sequence[int]) -> Launches:
        jobs = {}
        for peer in PEERS.values():
            if self.request.wants_peer(peer.name):
                with self.attempt(peer.title):
                    for tuning, job in self._tuned_jobs(peer, cases, ranks > len(cpus), cpus):
                        jobs[_label(peer.title, tuning)] = peer.title, tuning, job
        launches: Launches = {}
        for title, tuning, job in jobs.values():
            self._time(launches, title, tuning, partial(job.on_one_host, ranks))

        def repeat(comparisons: Sequence[Comparison]) -> None:
            for label, (title, tuning, job) in jobs.items():
                if some := list(dict.fromkeys(c.case for c in comparisons if c.peer == label)):
                    self._time(
                        launches,
                        title,
                        tuning,
                        partial(replace(job, cases=some).on_one_host, ranks),
                    )

        # The lowest of many ratios owes something to luck, so the winners get more samples.
        for _ in range(_REPEATS if len(launches) > 1 else 0):
            repeat(compare(launches) + stand_ins(launches))
        return launches

    def _tuned_jobs(
        self, peer: Peer, cases: Sequence[Case], crowded: bool, cpus: Sequence[int]
    ) -> Iterator[tuple[str, measure.NativeJob]]:
        for tuning in peer.tunings:
            fitting = [case for case in cases if case.collective in tuning.collectives]
            if (
                fitting
                and self.request.wants_tuning(tuning.name)
                and (tuning.crowded or not crowded)
            ):
                variables = {**tuning.variables, **(peer.when_crowded if crowded else {})}
                found = installation.find(peer)
                yield (
                    tuning.name,
                    measure.NativeJob(found, variables, fitting, cpus, self.request.effort),
                )

    def _beside_gloo(self, program: str, cases: list[Case], ranks: int) -> Launches:
        cpus = launch.cores()
        default = Job(
            cases, self.request.effort, notes_distance=program != "ddp" and ranks <= len(cpus)
        )
        pinned = replace(default, cpus=cpus, batch_scheduling=True)
        launches: Launches = {}
        for tuning, job in zip(_GLOO_TUNINGS, (default, pinned), strict=True):
            if self.request.wants_peer(GLOO) and self.request.wants_tuning(tuning):
                with launch.one_host() as host:
                    run = partial(measure.time_torch, program, job, [host] * ranks)
                    self._time(launches, "Gloo", tuning, run)
        return launches

    def _hosts_beside_gloo(self, network: _hosts.Network, link: str, ranks: int) -> None:
        # With several ranks a host, neighbours share a host, so their messages would not cross.
        collectives = [c for c in COLLECTIVES if ranks == 2 or c != "sendrecv"]
        cases = self.request.cases(collectives, _HOST_SIZES)
        if not cases or not self.request.wants_peer(GLOO):
            return
        job = Job(cases, self.request.effort, batch_scheduling=True, one_host=False)
        places = [network.hosts[2 * rank // ranks] for rank in range(ranks)]
        launches: Launches = {}
        self._time(launches, "Gloo", "", partial(measure.time_torch, "collectives", job, places))
        title = f"2 hosts over Gloo, {link} link"
        goals = [targets.bare_engine(title)]
        if link == _SLOW_LINK:
            goals.append(targets.flat_gloo(title))
        self._record(title, ranks, launches, goals)

    def _hosts_beside_mpi(self, network: _hosts.Network, link: str) -> None:
        cases = self.request.cases(COLLECTIVES, _HOST_SIZES)
        if not cases or not self.request.wants_peer(SYSTEM_MPI.name):
            return
        launches: Launches = {}
        with self.attempt(SYSTEM_MPI.title):
            found = installation.find(SYSTEM_MPI)
            job = measure.NativeJob(found, {}, cases, launch.cores(), self.request.effort)
            self._time(launches, SYSTEM_MPI.title, "TCP", partial(job.between_hosts, network))
        title = f"2 hosts over MPI, {link} link"
        self._record(title, 2, launches, [targets.bare_engine(title)])


def _network(link: str) -> AbstractContextManager[_hosts.Network]:
    return _hosts.network(2, None if link == UNLIMITED else link)


def _label(peer: str, tuning: str) -> str:
    return f"{peer}, {tuning}" if tuning else peer


def _only(launches: Mapping[str, Sequence[Round]], collectives: Sequence[str]) -> Launches:
    return {
        label: [one for one in rounds if one.case.collective in collectives]
        for label, rounds in launches.items()
    }


SUITES: dict[str, Callable[[Suites], None]] = {
    "allreduce": Suites.allreduce,
    "others": Suites.others,
    "python": Suites.python,
    "ddp": Suites.ddp,
    "crowded": Suites.crowded,
    "hosts": Suites.hosts,
    "compressed": Suites.compressed,
    "traffic": Suites.traffic,
}
