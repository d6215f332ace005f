"""What a suite found, and its form as text or Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from plait.bench.cases import format_size
from plait.bench.comparison import Comparison, Verdict, mean_ratio


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # These come first. The others hold numbers, and align right.

    def render(self, markdown: bool) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]

        def line(cells: Iterable[str]) -> str:
            padded = [
                cell.ljust(width) if index < self.text_columns else cell.rjust(width)
                for index, (cell, width) in enumerate(zip(cells, widths, strict=True))
            ]
            return f"| {' | '.join(padded)} |" if markdown else "  ".join(padded).rstrip()

        rules = ["-" * width for width in widths]
        if markdown:
            rules[self.text_columns :] = [rule[1:] + ":" for rule in rules[self.text_columns :]]
        title = f"### {self.title}\n" if markdown else self.title
        return "\n".join([title, *map(line, [self.header, rules, *self.rows])])


@dataclass
class Findings:
    """`comparisons` are grouped by their setting, such as "From C++, 2 ranks"."""

    comparisons: dict[str, list[Comparison]] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


CONTENDERS = {
    "plait": "Plait",
    "resident": "resident",
    "numpy": "NumPy",
    "alone": "no communication",
    "feedback": "with error feedback",
}


def comparison_tables(
    setting: str, comparisons: Sequence[Comparison], details: bool
) -> list[Table]:
    """Times for one collective or one size, or with `details`; otherwise only the ratios."""
    if not comparisons:
        return []
    collectives = {c.case.collective for c in comparisons}
    if len(collectives) == 1:
        return [_time_table(f"{setting}: {collectives.pop()}", comparisons, named=False)]
    if details or len({c.case.bytes for c in comparisons} - {0}) < 2:
        return [_time_table(setting, comparisons, named=True)]
    return [_ratio_table(setting, comparisons)]


def _time_table(title: str, comparisons: Sequence[Comparison], named: bool) -> Table:
    """The peer's columns belong to the first contender. Another may have met another best peer."""
    contenders = [name for name in CONTENDERS if any(c.contender == name for c in comparisons)]
    lines: dict[tuple[str, str], dict[str, Comparison]] = defaultdict(dict)
    cases = list(dict.fromkeys(c.case for c in comparisons))
    for c in sorted(comparisons, key=lambda c: (c.cores == "far", cases.index(c.case))):
        lines[str(c.case) if named else format_size(c.case.bytes), c.cores][c.contender] = c
    header = ["case" if named else "size", "cores", "best peer", "peer, µs"]
    for name in contenders:
        header += [f"{CONTENDERS[name]}, µs", "ratio"]
    rows = []
    for (case, cores), found in lines.items():
        first = next(found[name] for name in contenders if name in found)
        row = [case, cores, first.peer, figure(first.peer_time)]
        for one in map(found.get, contenders):
            row += [figure(one.time), figure(one.ratio)] if one else ["", ""]
        rows.append(row)
    return _without_empty_columns(Table(title, header, rows, text_columns=3))


def _ratio_table(setting: str, comparisons: Sequence[Comparison]) -> Table:
    sizes = sorted({c.case.bytes for c in comparisons} - {0})
    collectives = list(dict.fromkeys(c.case.collective for c in comparisons))
    lines: dict[tuple[str, str, str], dict[int, Comparison]] = defaultdict(dict)

    def place(c: Comparison) -> tuple[int, bool, int]:
        contender = list(CONTENDERS).index(c.contender)
        return contender, c.cores == "far", collectives.index(c.case.collective)

    for c in sorted(comparisons, key=place):
        lines[c.case.collective, CONTENDERS[c.contender], c.cores][c.case.bytes] = c
    rows = [
        [
            *key,
            *(figure(found[size].ratio) if size in found else "" for size in sizes),
            figure(mean_ratio(found.values())),
        ]
        for key, found in lines.items()
    ]
    header = ["collective", "with", "cores", *map(format_size, sizes), "mean"]
    title = f"{setting}: the best peer's time over Plait's"
    return _without_empty_columns(Table(title, header, rows, text_columns=3))


def _without_empty_columns(table: Table) -> Table:
    kept = [index for index in range(len(table.header)) if any(row[index] for row in table.rows)]
    return Table(
        table.title,
        [table.header[index] for index in kept],
        [[row[index] for index in kept] for row in table.rows],
        sum(index < table.text_columns for index in kept),
    )


def figure(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def verdict_table(verdicts: Iterable[Verdict]) -> Table:
    outcomes = {True: "met", False: "MISSED", None: "not measured"}
    rows = [[v.subject, v.target, v.measured, outcomes[v.met]] for v in verdicts]
    return Table("Targets", ["case", "target", "weakest result", "outcome"], rows, text_columns=4)


def listing(title: str, entries: Mapping[str, str], markdown: bool) -> str:
    lines = [f"- {name}: {text}".replace("\n", "\n    ") for name, text in entries.items()]
    return "\n".join([f"### {title}\n" if markdown else title, *lines])


def as_json(findings: Findings, machine: Mapping[str, str]) -> dict[str, object]:
    comparisons = [
        {
            "setting": setting,
            **c.case._asdict(),
            "cores": c.cores,
            "contender": c.contender,
            "microseconds": c.time,
            "peer": c.peer,
            "peer_microseconds": c.peer_time,
            "ratio": c.ratio,
        }
        for setting, found in findings.comparisons.items()
        for c in found
    ]
    return {"format": 1, "machine": machine, **asdict(findings), "comparisons": comparisons}
