"""CSV and Parquet tables with the columns task and score, as people and spreadsheets save them."""

import csv
import gzip
import math
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from jumar.comparing.runs import Run, choose
from jumar.core.errors import BadInput
from jumar.paired import Floats, Scores, numbered, tally_rows

MOST_ROWS, LONGEST_LINE, MOST_TITLE_LINES = 10_000_000, 2**24, 100
COST_COLUMNS = ("usd", "tokens")
SYNONYMS = {"task_id": "task", "task id": "task", "cost": "usd"}
COLUMNS = ("task", "score", "system", "trial", "cluster", *COST_COLUMNS)
NO_VALUE = {"", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "error"}
WORDS = dict.fromkeys(["true", "pass", "passed", "yes"], 1.0) | dict.fromkeys(["false", "fail", "failed", "no"], 0.0)
SUMMARY_ROWS = {"total", "totals", "grand total", "sum", "mean", "average", "overall"}


@dataclass(frozen=True)
class Table:
    """Cells as text, by column, with the line or row that each came from."""

    columns: dict[str, Sequence[str]]
    places: NDArray[np.int_]
    unit: str

    def place(self, row: int) -> str:
        return f"{self.unit} {self.places[row]}"

    def labels(self, column: str) -> tuple[list[str], NDArray[np.int_]]:
        """The column's distinct values, and each row's index among them."""
        names, rows = numbered(self.columns[column])
        if (tidied := list(map(_tidy, names))) == names:
            return names, rows
        names, merged = numbered(tidied)
        return names, merged[rows]

    def numbers(self, column: str, parse: Callable[[str], float], most: float) -> Floats:
        cells = self.columns[column]
        try:
            values = np.array(cells, float)
        except ValueError:
            parsed = {cell: parse(_tidy(cell).casefold()) for cell in set(cells)}
            values = np.fromiter(map(parsed.__getitem__, cells), float, len(cells))
        for row in np.flatnonzero((values < 0) | (values > most))[:1]:
            wanted = "a number from 0 to 1, a percentage, pass or fail" if column == "score" else "a plain number"
            raise BadInput(f"{self.place(row)}: the {column} {cells[row]!r} is not {wanted}")
        return values


def read_table(path: Path, system: str | None) -> Run:
    table = _read_parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _read_csv(path)
    if not len(table.places):
        raise BadInput("the table has no rows")
    table = _without_summary(table)
    kept = np.ones(len(table.places), bool)
    if "system" in table.columns or system:
        systems, rows = table.labels("system") if "system" in table.columns else ([], kept.astype(int))
        kept = rows == systems.index(choose("system", system, systems))
    tasks, rows = table.labels("task")
    if "" in tasks:
        raise BadInput(f"{table.place(int(np.argmax(rows == tasks.index(''))))} has no task")
    if "trial" in table.columns:
        _refuse_repeats(table, rows, np.flatnonzero(kept))

    def counted(values: Floats) -> Scores:
        return tally_rows(tasks, rows[kept], values[kept])

    costs = {unit: counted(table.numbers(unit, _cost, 1e18)) for unit in COST_COLUMNS if unit in table.columns}
    clusters = {}
    if "cluster" in table.columns:
        clusters = {tasks[row]: _tidy(cell) for row, cell in zip(rows, table.columns["cluster"], strict=True)}
    return Run(system or path.name, counted(table.numbers("score", _score, 1)).evened(), costs, clusters=clusters)


def _without_summary(table: Table) -> Table:
    """Last rows with a summary's name go, if their scores bear that out."""
    tasks, end = table.columns["task"], len(table.places)
    while end > 1 and _tidy(tasks[end - 1]).casefold().rstrip(":") in SUMMARY_ROWS and tasks.count(tasks[end - 1]) == 1:
        end -= 1
    if end == len(tasks):
        return table
    rest = Table({name: cells[:end] for name, cells in table.columns.items()}, table.places[:end], table.unit)
    scores = rest.numbers("score", _score, 1)
    for row in range(end, len(tasks)):
        claimed = _score(_tidy(table.columns["score"][row]).casefold())
        if 0 <= claimed <= 1 and not np.isclose(claimed, [np.nansum(scores), np.nanmean(scores)], atol=0.005).any():
            raise BadInput(f"{table.place(row)}: is {tasks[row]!r} a task or a summary? Remove the row, or rename it")
    return rest


def _refuse_repeats(table: Table, tasks: NDArray[np.int_], kept: NDArray[np.int_]) -> None:
    names, trials = table.labels("trial")
    kept = kept[trials[kept] != names.index("")] if "" in names else kept
    order = kept[np.lexsort((trials[kept], tasks[kept]))]
    for n in np.flatnonzero((np.diff(tasks[order]) == 0) & (np.diff(trials[order]) == 0))[:1]:
        raise BadInput(f"{table.place(order[n + 1])} repeats the task and trial of {table.place(order[n])}")


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(path)
    names = file.schema_arrow.names
    if not (found := _header(names)):
        raise BadInput(f"it needs the columns task and score, and has {', '.join(names)}")
    if file.metadata.num_rows > MOST_ROWS:
        raise BadInput(f"it has over {MOST_ROWS:,} rows")
    data = file.read([names[position] for position in found.values()])
    try:
        columns = {ours: data[names[n]].cast("string").fill_null("").to_pylist() for ours, n in found.items()}
    except NotImplementedError as error:
        raise BadInput(f"a column is not text or numbers: {error}") from error
    return Table(columns, np.arange(1, len(data) + 1), "row")


def _read_csv(path: Path) -> Table:
    csv.field_size_limit(LONGEST_LINE)
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(
            path, "rt", encoding="utf-8-sig", newline=""
        ) as file:
            return _parse(_lines(file))
    except (EOFError, zlib.error) as error:
        raise BadInput(f"the gzip is cut off or damaged: {error}") from error


def _parse(lines: Iterator[str]) -> Table:
    above, separator, header, found = _find_header(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    pick, width, task = itemgetter(*found.values()), len(header), found["task"]
    rows, places = [], []
    try:
        for cells in islice(reader, MOST_ROWS):
            if len(cells) != width or len(cells[task]) < 2 or cells[task][0] in "# " or cells == header:
                if not "".join(cells).strip() or cells == header or _is_comment(cells, found):
                    continue
                if "".join(cells[width:]).strip() or len(cells) <= max(found["task"], found["score"]):
                    raise BadInput(f"line {above + reader.line_num} has {len(cells)} cells, and the header has {width}")
                cells += [""] * width
            rows.append(pick(cells))
            places.append(reader.line_num)
        if next(reader, None) is not None:
            raise BadInput(f"it has over {MOST_ROWS:,} rows")
    except csv.Error as error:
        raise BadInput(f"line {above + reader.line_num}: {error}") from error
    columns: dict[str, Sequence[str]] = {name: list(map(itemgetter(n), rows)) for n, name in enumerate(found)}
    return Table(columns, np.array(places, int) + above, "line")


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise BadInput(f"a line is over {LONGEST_LINE:,} characters")
        yield line


def _find_header(lines: Iterator[str]) -> tuple[int, str, list[str], dict[str, int]]:
    """The first line that names both columns also tells the separator."""
    first = ""
    for number, line in enumerate(islice(lines, MOST_TITLE_LINES), 1):
        first = first or line.strip()
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if found := _header(cells):
                return number, separator, cells, found
    raise BadInput(f"no header has the columns task and score; the file starts with {first[:80]!r}")


def _header(cells: Sequence[str]) -> dict[str, int]:
    names = [_tidy(cell).casefold() for cell in cells]
    names = [name if SYNONYMS.get(name) in names else SYNONYMS.get(name, name) for name in names]
    if "task" not in names or "score" not in names:
        return {}
    for name in COLUMNS:
        if names.count(name) > 1:
            raise BadInput(f"the header has more than one {name} column")
    return {name: names.index(name) for name in COLUMNS if name in names}


def _is_comment(cells: list[str], found: dict[str, int]) -> bool:
    """A task may be called #12, so a row with a score is never a comment."""
    score = "".join(cells[found["score"] :][:1])
    return cells[0].startswith(("#", "```")) and (len(cells) == 1 or _score(_tidy(score).casefold()) == math.inf)


def _tidy(cell: str) -> str:
    if cell.isascii():
        return cell.strip(" \t\r\n\0")
    return " ".join(unicodedata.normalize("NFC", re.sub("[\u200b\ufeff\0]", "", cell)).split())


def _score(text: str) -> float:
    """No score is over 1, so a comma can only be a decimal one."""
    if text in WORDS:
        return WORDS[text]
    return _number(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)


def _cost(text: str) -> float:
    text = text.removeprefix("$")
    ambiguous = re.fullmatch(r"[1-9]\d{0,2},\d{3}", text)
    return math.inf if ambiguous else _number(text.replace(",", "."))


def _number(text: str) -> float:
    """NaN for no value, and infinity, which no range admits, for what is not a number."""
    try:
        return math.nan if text in NO_VALUE else float(text)
    except ValueError:
        return math.inf
