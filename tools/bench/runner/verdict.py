"""The project's speed targets, and whether a set of results meets them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from .catalogue import ALLOCATORS, JOBS, PAIRS, workloads
from .frameworks import CACHED, CACHED_POOLED, UNCACHED, UNCACHED_FENCE, UNCACHED_POOLED
from .results import Figure, Results

_ASYNC_PEERS = [a.name for a in ALLOCATORS if a.group == "async" and not a.pooled]
_JOBS = [workload.name for workload in workloads() if workload.suite == JOBS]

Key = tuple[str, str]  # an allocator and a workload


@dataclass(frozen=True)
class Verdict:
    target: str
    figure: str
    holds: str  # "yes", "no", "incomplete" (yes as far as it was measured) or "not measured"


@dataclass(frozen=True)
class _Match:
    """cudapool's time beside the best that it is held to."""

    where: str
    ours: float
    theirs: float


@dataclass(frozen=True)
class _Contest:
    matches: Sequence[_Match]
    complete: bool = True
    failed: str = ""  # a workload on which cudapool failed

    def at_least(self, target: str, factor: float) -> Verdict:
        return self._judge(
            f"{target}: ≥ {factor:g}× faster",
            "{:.2f}×",
            -factor,
            [-m.theirs / m.ours for m in self.matches],
            sign=-1,
        )

    def within_percent(self, target: str, percent: float) -> Verdict:
        return self._judge(
            f"{target}: ≤ {percent:g}% slower",
            "{:+.1f}%",
            percent,
            [100 * (m.ours / m.theirs - 1) for m in self.matches],
        )

    def within_microseconds(self, target: str, microseconds: float) -> Verdict:
        return self._judge(
            f"{target}: ≤ {microseconds:g} µs more",
            "{:+.3f} µs",
            microseconds,
            [1e6 * (m.ours - m.theirs) for m in self.matches],
        )

    def _judge(
        self, target: str, form: str, limit: float, costs: Sequence[float], sign: int = 1
    ) -> Verdict:
        """The match with the highest cost decides."""
        if self.failed:
            return Verdict(target, f"failed on {self.failed}", "no")
        if not costs:
            return Verdict(target, "", "not measured")
        cost, where = max(zip(costs, (match.where for match in self.matches)))
        holds = "no" if cost > limit else "yes" if self.complete else "incomplete"
        misses = sum(each > limit for each in costs)
        more = f"; {misses} of {len(costs)} miss" if misses > 1 else ""
        return Verdict(target, form.format(sign * cost) + (where and f" ({where}{more})"), holds)


def _contest(results: Results, bouts: Iterable[tuple[Key, Sequence[Key]]]) -> _Contest:
    matches, complete, failed = [], True, ""
    for ours, rivals in bouts:
        own = results.figure(*ours)
        others = [(figure.median, key) for key in rivals if (figure := results.figure(*key))]
        # A peer that computes a wrong result has lost, whatever its time.
        beaten = sum(results.wrong(*key) for key in rivals)
        complete = complete and own is not None and len(others) + beaten == len(rivals)
        if results.failed(*ours):
            failed = ours[1]
        if own and others:
            best, (allocator, _) = min(others)
            where = f"{ours[1]}, against {allocator}" if len(rivals) > 1 else ours[1]
            matches.append(_Match(where, own.median, best))
    return _Contest(matches, complete, failed)


def judge(results: Results) -> list[Verdict]:
    def race(ours: str, rivals: Sequence[str], names: Sequence[str]) -> _Contest:
        return _contest(results, [((ours, n), [(rival, n) for rival in rivals]) for n in names])

    def peers(*names: str) -> _Contest:
        return race("cudapool-async", _ASYNC_PEERS, names)

    def fragmented(ours: str) -> _Contest:
        return _contest(
            results,
            [
                ((ours, f"{size}-fragmented"), [(ours, f"{size}-fresh")])
                for size in ("medium", "large")
            ],
        )

    surcharges = [
        _Match(name, surcharge, 0)
        for name in PAIRS
        if (surcharge := results.surcharge("cudapool", name)) is not None
    ]
    failed = next((name for name in PAIRS if results.failed("cudapool", name)), "")
    idle = _Contest(surcharges, len(surcharges) == len(PAIRS), failed)
    return [
        race("cudapool", ["driver"], ["pair-16M"]).at_least("plain pair, to the driver", 60),
        race("cudapool", ["driver"], ["pinned-1M"]).at_least("pinned pair, to the driver", 500),
        idle.within_microseconds("plain pairs, to an idle synchronize", 0.25),
        race("cudapool-async", ["driver-tuned"], PAIRS).at_least(
            "async pairs, to the tuned driver pool", 4
        ),
        peers(*PAIRS).at_least("async pairs, to the best peer", 1.2),
        peers("churn-1k").at_least("async churn of 1,000, to the best peer", 2),
        peers("churn-100k").at_least("async churn of 100,000, to the best peer", 2),
        peers("threads-8").at_least("async churn on 8 threads, to the best peer", 5),
        peers(*_JOBS).within_percent("async jobs, to the best peer", 2),
        race("cudapool", ["driver"], _JOBS).within_percent("plain jobs, to the driver", 2),
        fragmented("cudapool-async").within_percent("async jobs fragmented, to fresh", 2),
        fragmented("cudapool").within_percent("plain jobs fragmented, to fresh", 2),
    ]


def judge_frameworks(figures: Mapping[str, Figure]) -> list[Verdict]:
    def race(ours: str, theirs: str) -> _Contest:
        if ours not in figures or theirs not in figures:
            return _Contest([])
        return _Contest([_Match("", figures[ours].median, figures[theirs].median)])

    return [
        race(UNCACHED_POOLED, UNCACHED).at_least("uncached ResNet-18, to the driver", 2.2),
        race(CACHED_POOLED, CACHED).within_percent("cached ResNet-18, to the driver", 1),
        race(UNCACHED_FENCE, CACHED).within_percent(
            "uncached ResNet-18 with fence, to PyTorch's cache", 3
        ),
    ]
