"""Which columns of a text table are numbers, and with which decimal mark."""

import re

from speechzoo.tables.items import Numeral

# Not "007", nor a long ID: they would not survive as numbers.
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,14})([.,]\d+)?([eE][+-]\d\d?)?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class ColumnSpelling:
    """Sees every value of a column, and then converts them all alike."""

    def __init__(self) -> None:
        self._is_numeric = True
        self._has_comma = False
        self._has_decimal_comma = False
        self._has_thousands_point = False

    def see(self, value: object, delimiter: str | None) -> None:
        if value == "" or not self._is_numeric:
            return
        text = str(value)
        # Where commas part the cells, "1,2" is as likely a pair of numbers as one.
        if delimiter is None or delimiter in text or not _NUMBER.fullmatch(text):
            self._is_numeric = False
        elif "," in text:  # "1,234" alone could be a thousand, and stays text.
            self._has_comma = True
            self._has_decimal_comma |= _THOUSANDS.fullmatch(text) is None
        else:  # Beside "2,5", "1.234" could be a thousand too.
            self._has_thousands_point |= _THOUSANDS.fullmatch(text) is not None

    def convert(self, value: object) -> object:
        is_ambiguous = self._has_comma and (
            self._has_thousands_point or not self._has_decimal_comma
        )
        if is_ambiguous or not self._is_numeric:
            return value
        return Numeral(str(value).replace(",", ".")) if value else None
