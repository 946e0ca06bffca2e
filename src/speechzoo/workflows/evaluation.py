"""How well predictions agree with listeners, by the measures of NISQA's `run_evaluate.py`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from speechzoo.errors import InputError
from speechzoo.notices import warn
from speechzoo.tables.delimited import Row
from speechzoo.workflows.mappings import MAPPINGS, Values, fit, group_means
from speechzoo.workflows.ratings import DIMENSIONS, Ratings

ONE_DATABASE = "all"
FILE_COLUMNS = ("n_files", "r_p_file", "rmse_file", "rmse_map_file")
CONDITION_COLUMNS = ("n_con", "r_p_con", "rmse_con", "rmse_map_con", "rmse_star_map_con")


@dataclass(frozen=True)
class Comparison:
    """Predictions against ratings, for the files or the conditions of one database."""

    predicted: Values
    rated: Values
    coefficients: Values
    pearson: float
    rmse: float
    mapped_rmse: float
    mapped_rmse_star: float


@dataclass(frozen=True)
class DatabaseResult:
    dimension: str
    database: str
    files: Comparison
    conditions: Comparison | None


def pearson(a: Values, b: Values) -> float:
    """NaN if either side is constant."""
    if np.ptp(a) == 0 or np.ptp(b) == 0:
        return math.nan
    return float(np.corrcoef(a, b)[0, 1])


def rmse(errors: Values, freedom: int = 0) -> float:
    """P.1401, equation 7-29: squared errors are divided by N less the mapping's freedom."""
    count = len(errors) - freedom
    return math.sqrt(np.sum(errors**2) / count) if count >= 1 else math.nan


def compare(
    predicted: Values,
    rated: Values,
    mapping: str,
    groups: NDArray[np.intp] | None = None,
    intervals: Values | None = None,
) -> Comparison:
    """With `groups`, which numbers each file's condition, `rated` has one value per condition."""
    coefficients = fit(mapping, predicted, rated, groups)
    freedom = MAPPINGS[mapping][1]
    mapped = np.asarray(polyval(predicted, coefficients), dtype=np.float64)
    errors = rated - group_means(mapped, groups)
    means = group_means(predicted, groups)
    star = math.nan
    if intervals is not None:  # P.1401, equation 7-27: an error within the interval is none.
        star = rmse(np.maximum(np.abs(errors) - intervals, 0), freedom)
    return Comparison(
        means, rated, coefficients, pearson(means, rated), rmse(rated - means),
        rmse(errors, freedom), star,
    )  # fmt: skip


def evaluate(files: Ratings, conditions: Ratings | None, mapping: str) -> list[DatabaseResult]:
    """Compare each dimension that is both predicted and rated, database by database."""
    if conditions is not None:
        for table in (files, conditions):
            if table.conditions is None:
                raise InputError(
                    f"{table.name} needs a column 'con', to name each row's condition."
                )
        if conditions.databases is None and len(set(files.databases or ())) > 1:
            raise InputError(
                f"{conditions.name} has no column 'db', so it is ambiguous which database each "
                "condition belongs to. Add one."
            )
    results = [
        result
        for dimension in DIMENSIONS
        if dimension in files.numbers and f"{dimension}_pred" in files.numbers
        for result in _evaluate_dimension(dimension, files, conditions, mapping)
    ]
    if not results:
        raise InputError(f"No row of {files.name} has both a prediction and a rating.")
    return results


def _evaluate_dimension(
    dimension: str, files: Ratings, conditions: Ratings | None, mapping: str
) -> Iterator[DatabaseResult]:
    predicted, rated = files.numbers[f"{dimension}_pred"], files.numbers[dimension]
    labels = np.array(files.databases or [ONE_DATABASE] * len(rated))
    for database in sorted(set(labels.tolist())):
        inside = labels == database
        usable = inside & np.isfinite(predicted) & np.isfinite(rated)
        if not usable.any():  # Many databases rate only some dimensions.
            continue
        if (unrated := np.count_nonzero(inside & np.isnan(rated))) > 0:
            _warn(
                f"{database}: left out {unrated:,} of its files, for lack of a {dimension} rating."
            )
        by_condition = None
        if conditions is not None and files.conditions and dimension in conditions.numbers:
            scored = np.flatnonzero(inside & np.isfinite(predicted))
            names = [files.conditions[index] for index in scored]
            only = database if files.databases else None
            by_condition = _by_condition(
                dimension, only, predicted[scored], names, conditions, mapping
            )
        by_file = compare(predicted[usable], rated[usable], mapping)
        yield DatabaseResult(dimension, database, by_file, by_condition)


def _by_condition(
    dimension: str,
    database: str | None,
    predicted: Values,
    names: list[str],
    conditions: Ratings,
    mapping: str,
) -> Comparison | None:
    """Conditions are matched by name, so the order of their table does not matter."""
    where = f" of {database}" if database else ""
    rows: dict[str, int] = {}
    for index, name in enumerate(conditions.conditions or ()):
        if database is None or not conditions.databases or conditions.databases[index] == database:
            if name in rows:
                raise InputError(
                    f"{conditions.name} lists condition {name!r}{where} twice. Keep one row."
                )
            rows[name] = index
    if missing := sorted(set(names) - set(rows) - {""}):
        _warn(
            f"{conditions.name} lacks {len(missing)} of the conditions{where}, such as "
            f"{missing[0]!r}. Their files are left out of the results per condition."
        )
    rated = conditions.numbers[dimension]
    kept = [i for i, name in enumerate(names) if name in rows and np.isfinite(rated[rows[name]])]
    if not kept:
        return None
    used, groups = np.unique([rows[names[i]] for i in kept], return_inverse=True)
    intervals = conditions.numbers.get(f"{dimension}_ci")
    intervals = None if intervals is None else intervals[used]
    return compare(predicted[kept], rated[used], mapping, groups, intervals)


def report(results: list[DatabaseResult]) -> list[Row]:
    """A row for each database. Several are followed by their mean, and by all files pooled."""
    rows = []
    for dimension in dict.fromkeys(result.dimension for result in results):
        parts = [result for result in results if result.dimension == dimension]
        own = [_row(part) for part in parts]
        if len(parts) > 1:
            mean: Row = {"dimension": dimension, "db": "(mean)"}
            for column in (*FILE_COLUMNS[1:], *CONDITION_COLUMNS[1:]):
                values = [row[column] for row in own if not math.isnan(row.get(column, math.nan))]
                mean[column] = sum(values) / len(values) if values else math.nan
            predicted = np.concatenate([part.files.predicted for part in parts])
            rated = np.concatenate([part.files.rated for part in parts])
            measures = (len(rated), pearson(predicted, rated), rmse(rated - predicted))
            pooled = dict(zip(FILE_COLUMNS, measures, strict=False))
            own += [mean, {"dimension": dimension, "db": "(pooled)", **pooled}]
        rows += own
    return [
        {name: value for name, value in row.items() if value == value} for row in rows
    ]  # No NaN.


def _row(result: DatabaseResult) -> Row:
    row: Row = {"dimension": result.dimension, "db": result.database}
    for columns, c in ((FILE_COLUMNS, result.files), (CONDITION_COLUMNS, result.conditions)):
        if c is not None:
            measures = (len(c.rated), c.pearson, c.rmse, c.mapped_rmse, c.mapped_rmse_star)
            row |= zip(columns, measures, strict=False)
    return row


def _warn(message: str) -> None:
    warn(message)
