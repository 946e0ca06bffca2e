"""A command's one small table, under the same policy as the results of a run."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from speechzoo.batch.output import Output, protect_inputs
from speechzoo.errors import UsageError
from speechzoo.files import atomic_output
from speechzoo.tables.formats import TABLES, Column, encode
from speechzoo.tables.items import Row
from speechzoo.tables.markup import MARKUP

FORMAT_HELP = "table, csv, tsv, jsonl, json, markdown or latex; by default, the output's extension."
_FORMATS = TABLES | MARKUP


class ResultTable:
    """Checks the output when it is made, which should be before the work begins."""

    def __init__(
        self, target: str | None, format: str | None, *, overwrite: bool, inputs: Iterable[Path]
    ) -> None:
        output = Output(target, format, overwrite=overwrite, terminal=sys.stdout.isatty())
        self.path = output.path
        self._format = _FORMATS[output.format_name(list(_FORMATS))]
        self.is_for_print = self._format.name in MARKUP
        if self.path is None:
            return
        if output.is_folder:
            raise UsageError("{path} is a folder. Give a file name.", path=self.path)
        protect_inputs([self.path], inputs)
        if self.path.is_file() and not overwrite:
            text = "{path} exists. Choose another name, or pass `overwrite`."
            raise UsageError(text, path=self.path, option="overwrite")

    def write(self, names: Sequence[str], rows: list[Row]) -> None:
        format = self._format([_fitted(name, rows) for name in names])
        data = encode(format.header() + format.render(rows) + format.footer())
        if self.path is None:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        else:
            with atomic_output(self.path, overwrite=True) as partial:
                partial.write_bytes(data)


def _fitted(name: str, rows: list[Row]) -> Column:
    values = [row[name] for row in rows if row.get(name) is not None]
    texts = (f"{value:.3f}" if isinstance(value, float) else str(value) for value in values)
    is_number = not any(isinstance(value, str) for value in values)
    return Column(name, max(map(len, texts), default=0), number=is_number)
