"""The text of an error or a warning, which keeps its path and its options as data."""

import os
import re
from collections.abc import Mapping
from typing import Self

_OPTION = re.compile(r"`(\w+)`")


class Message(str):
    """Text as a Python caller reads it, which a command can word again with its own flags.

    Without fields, the text is final. With them, it is a template: `{name}` stands for a field,
    and a name in backticks for an option. Users' text goes into fields, and so is never taken for
    either. Two fields have a fixed meaning: `path` is the file that the message is about, and
    `option` the option that settles it.
    """

    template: str
    fields: Mapping[str, object]

    def __new__(cls, text: str, /, **fields: object) -> Self:
        if isinstance(text, cls) and not fields:
            return text
        message = super().__new__(cls, text.format(**fields) if fields else text)
        message.template, message.fields = text, fields
        return message

    @property
    def path(self) -> str | None:
        path = self.fields.get("path")
        return os.fspath(path) if isinstance(path, str | os.PathLike) else None

    @property
    def option(self) -> str | None:
        option = self.fields.get("option")
        return option if isinstance(option, str) else None

    def worded(self, spellings: Mapping[str, str]) -> str:
        """The text, with each option that is in `spellings` spelled that way."""
        if not self.fields:
            return str(self)
        template = _OPTION.sub(lambda option: spellings.get(option[1], option[0]), self.template)
        fields = {
            name: value.worded(spellings) if isinstance(value, Message) else value
            for name, value in self.fields.items()
        }
        return template.format(**fields)
