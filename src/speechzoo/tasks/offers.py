"""What a family offers to TensorFlow, declared in plain Python and numpy.

A family returns it from its task's `offer` method.
`speechzoo.tensorflow` turns that into functions of tensors, and so needs to know no family.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from numpy.typing import ArrayLike, NDArray

Values = Mapping[str, ArrayLike]
"""Arrays by name."""

Shape = tuple[int | None, ...]
"""None is a size that depends on the input."""

_Record = TypeVar("_Record")


@dataclass(frozen=True)
class Spec:
    """The type and shape of one result."""

    dtype: Literal["float32", "float64", "int64", "string"]
    shape: Shape = ()


@dataclass(frozen=True)
class ArrayMethod:
    """A method `(audio, sample_rate, **options)` that gives one float32 array of this shape."""

    run: Callable[..., ArrayLike]
    shape: Shape


@dataclass(frozen=True)
class RecordMethod(Generic[_Record]):
    """A method `(audio, sample_rate, **options)` whose record `unpack` turns into named results."""

    run: Callable[..., _Record]
    unpack: Callable[[_Record], Values]
    results: Mapping[str, Spec]


@dataclass(frozen=True)
class TextMethod:
    """`run(texts)` gives each text's results: single values, and vectors of any length."""

    run: Callable[[list[str]], Sequence[Values]]
    results: Mapping[str, Spec]


Method = ArrayMethod | RecordMethod[Any] | TextMethod


@dataclass(frozen=True)
class FixedGraph:
    """One of a bundle's graphs for a `waveform` of one size, which is what LiteRT needs.

    Attributes:
        constants: The inputs that the length and the rate decide. Only `state` may be left.
    """

    name: str
    samples: int
    sample_rate: int
    constants: Values


@dataclass(frozen=True)
class Scorer:
    """A model that scores clips. Its main graph gives `scores`, `[batch, names]`.

    Attributes:
        best: The top of the scale. Higher is better.
        score: The scores of one clip's samples at a rate; NaN if it cannot be scored.
        fewest_samples: The shortest clip at a rate. It refuses a rate that `score` cannot take.
        graph_constants: The graph's inputs besides `waveform` and `lengths`, at a rate. It refuses
            a rate that the graph cannot take.
    """

    names: Sequence[str]
    best: float
    score: Callable[[NDArray[Any], int], Sequence[float]]
    fewest_samples: Callable[[int], int]
    graph_constants: Callable[[int], Values]


@dataclass(frozen=True)
class Offer:
    """A loaded model's part in `speechzoo.tensorflow`, beyond its graphs.

    Attributes:
        methods: For `as_function`. The first is the default of a bundle without a main graph.
        fixed_graph: For LiteRT, from the seconds and the sample rate. None asks for a default.
        scorer: For Keras metrics and losses.
    """

    methods: Mapping[str, Method] = field(default_factory=dict)
    fixed_graph: Callable[[float | None, int | None], FixedGraph] | None = None
    scorer: Scorer | None = None
