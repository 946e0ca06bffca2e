"""How well predictions agree with listeners, by the measures of NISQA's `run_evaluate.py`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from speechzoo.errors import InputError
from speechzoo.notices import warn
from speechzoo.tables.items import Row
from speechzoo.workflows.mappings import MAPPINGS, fit, group_means
from speechzoo.workflows.ratings import DIMENSIONS, Ratings
from speechzoo.workflows.statistics import Values, kendall, pearson, spearman
from speechzoo.workflows.utterances import folded

ONE_DATABASE = "all"
FILE_COLUMNS = ("n_files", "r_p_file", "r_s_file", "tau_file", "rmse_file", "rmse_map_file")
CONDITION_COLUMNS = (
    *("n_con", "r_p_con", "r_s_con", "tau_con"),
    *("rmse_con", "rmse_map_con", "rmse_star_map_con"),
)


@dataclass(frozen=True)
class Agreement:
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
    files: Agreement
    conditions: Agreement | None


def rmse(errors: Values, freedom: int = 0) -> float:
    """P.1401, equation 7-29: squared errors are divided by N less the mapping's freedom."""
    count = len(errors) - freedom
    return math.sqrt(np.sum(errors**2) / count) if count >= 1 else math.nan


def measure_agreement(
    predicted: Values,
    rated: Values,
    mapping: str,
    groups: NDArray[np.intp] | None = None,
    intervals: Values | None = None,
) -> Agreement:
    """With `groups`, which numbers each file's condition, `rated` has one value per condition."""
    coefficients = fit(mapping, predicted, rated, groups)
    freedom = MAPPINGS[mapping][1]
    mapped = np.asarray(polyval(predicted, coefficients), dtype=np.float64)
    errors = rated - group_means(mapped, groups)
    means = group_means(predicted, groups)
    star = math.nan
    if intervals is not None:  # P.1401, equation 7-27: an error within the interval is none.
        star = rmse(np.maximum(np.abs(errors) - intervals, 0), freedom)
    return Agreement(
        predicted=means,
        rated=rated,
        coefficients=coefficients,
        pearson=pearson(means, rated),
        rmse=rmse(rated - means),
        mapped_rmse=rmse(errors, freedom),
        mapped_rmse_star=star,
    )


def evaluate(files: Ratings, conditions: Ratings | None, mapping: str) -> list[DatabaseResult]:
    """Compare each dimension that is both predicted and rated, database by database."""
    if conditions is not None:
        for table in (files, conditions):
            if table.conditions is None:
                raise InputError(
                    "{path} needs a column 'con', to name each row's condition.", path=table.name
                )
        if conditions.databases is None and len(set(files.databases or ()) - {""}) > 1:
            raise InputError(
                "{path} has no column 'db', so it is ambiguous which database each condition "
                "belongs to. Add one.",
                path=conditions.name,
            )
    results = [
        result
        for dimension in DIMENSIONS
        if {dimension, f"{dimension}_pred"} <= files.present
        for result in _evaluate_dimension(dimension, files, conditions, mapping)
    ]
    if not results:
        raise InputError("No row of {path} has both a prediction and a rating.", path=files.name)
    return results


def _evaluate_dimension(
    dimension: str, files: Ratings, conditions: Ratings | None, mapping: str
) -> Iterator[DatabaseResult]:
    predicted, rated = files.numbers(f"{dimension}_pred"), files.numbers(dimension)
    databases, condition_names = files.databases, files.conditions
    labels = np.array(databases or [ONE_DATABASE] * len(rated))
    for database in sorted(set(labels.tolist())):
        inside = labels == database
        usable = inside & np.isfinite(predicted) & np.isfinite(rated)
        if not usable.any():  # Many databases rate only some dimensions.
            continue
        if (unrated := np.count_nonzero(inside & np.isnan(rated))) > 0:
            warn(
                f"{database}: left out {unrated:,} of its files, for lack of a {dimension} rating."
            )
        by_condition = None
        if conditions is not None and condition_names and dimension in conditions.present:
            scored = np.flatnonzero(inside & np.isfinite(predicted))
            names = [condition_names[index] for index in scored]
            only = database if databases else None
            by_condition = _by_condition(
                dimension, only, predicted[scored], names, conditions, mapping
            )
        by_file = measure_agreement(predicted[usable], rated[usable], mapping)
        yield DatabaseResult(dimension, database, by_file, by_condition)


def _by_condition(
    dimension: str,
    database: str | None,
    predicted: Values,
    names: list[str],
    conditions: Ratings,
    mapping: str,
) -> Agreement | None:
    """Conditions are matched by name, so the order of their table does not matter."""
    where = f" of {database}" if database else ""
    rows: dict[str, int] = {}
    for index, (its_database, name, _) in enumerate(row.group for row in conditions.rows):
        if database is None or folded(its_database) in ("", folded(database)):
            if name in rows:
                text = "{path} lists condition {name!r}{where} twice. Keep one row."
                raise InputError(text, path=conditions.name, name=name, where=where)
            rows[name] = index
    if missing := sorted(set(names) - set(rows) - {""}):
        warn(
            "{path} lacks {count} of the conditions{where}, such as {example!r}. Their files are "
            "left out of the results per condition.",
            path=conditions.name,
            count=len(missing),
            where=where,
            example=missing[0],
        )
    rated = conditions.numbers(dimension)
    kept = [i for i, name in enumerate(names) if name in rows and np.isfinite(rated[rows[name]])]
    if not kept:
        return None
    used, groups = np.unique([rows[names[i]] for i in kept], return_inverse=True)
    intervals = conditions.numbers(f"{dimension}_ci")[used]
    return measure_agreement(predicted[kept], rated[used], mapping, groups, intervals)


def report(results: list[DatabaseResult]) -> list[Row]:
    """A row for each database. Several are followed by their mean, and by all files pooled."""
    rows = []
    for dimension in dict.fromkeys(result.dimension for result in results):
        parts = [result for result in results if result.dimension == dimension]
        own = [_row(part) for part in parts]
        rows += own
        if len(parts) > 1:
            rows.append({"dimension": dimension, "db": "(mean)", **_means(own)})
            rows.append({"dimension": dimension, "db": "(pooled)", **_pooled(parts)})
    return rows


def _row(result: DatabaseResult) -> Row:
    row: Row = {"dimension": result.dimension, "db": result.database}
    row |= _defined(FILE_COLUMNS, _measures(result.files))
    if result.conditions is not None:
        row |= _defined(CONDITION_COLUMNS, _measures(result.conditions))
    return row


def _measures(agreement: Agreement) -> tuple[float, ...]:
    errors = (agreement.rmse, agreement.mapped_rmse, agreement.mapped_rmse_star)
    return *_correlations(agreement.predicted, agreement.rated), *errors


def _correlations(predicted: Values, rated: Values) -> tuple[float, ...]:
    """After the number of values."""
    return len(rated), *(measure(predicted, rated) for measure in (pearson, spearman, kendall))


def _means(rows: list[Row]) -> Row:
    means = {}
    for column in (*FILE_COLUMNS[1:], *CONDITION_COLUMNS[1:]):
        if values := [row[column] for row in rows if column in row]:
            means[column] = sum(values) / len(values)
    return means


def _pooled(results: list[DatabaseResult]) -> Row:
    predicted = np.concatenate([result.files.predicted for result in results])
    rated = np.concatenate([result.files.rated for result in results])
    return _defined(FILE_COLUMNS, (*_correlations(predicted, rated), rmse(rated - predicted)))


def _defined(columns: tuple[str, ...], values: tuple[float, ...]) -> Row:
    cells = zip(columns, values, strict=False)
    return {column: value for column, value in cells if not math.isnan(value)}
