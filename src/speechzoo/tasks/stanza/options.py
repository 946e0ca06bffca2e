"""The options of `annotate` and `stream`."""

from dataclasses import dataclass

from speechzoo.errors import OptionError


@dataclass(frozen=True)
class AnnotateOptions:
    """They have the original's names.

    Attributes:
        tokenize_no_ssplit: Only a blank line ends a sentence.
    """

    tokenize_no_ssplit: bool = False

    def __post_init__(self) -> None:
        if self.tokenize_no_ssplit not in (True, False):
            raise OptionError(
                "`tokenize_no_ssplit` must be True or False, not {value!r}.",
                value=self.tokenize_no_ssplit,
                option="tokenize_no_ssplit",
            )
