"""The ``[learn]`` table of a workflow. A list of values is a grid, tuned inside the fold."""

from itertools import product
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from ovgpu.settings import Settings

Value = TypeVar("Value")
Grid = Annotated[
    tuple[Value, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    Field(min_length=1, max_length=32),
]
Positive = Annotated[float, Field(ge=1e-6, le=1e6)]
Count = Annotated[int, Field(ge=1, le=2000)]
KernelName = Literal["linear", "quadratic", "cubic", "rbf"]
Neurons = Literal[
    "linear",
    "sigmoid",
    "gaussian",
    "linear-sigmoid",
    "linear-gaussian",
    "sigmoid-gaussian",
    "linear-sigmoid-gaussian",
]


class _Candidate(Settings):
    kind: str
    name: str | None = Field(None, description="Its row in the table of classifiers.")
    features: Grid[str] = Field(
        ("*",), description='The features that it may read, as patterns such as "gabor_*_mean".'
    )
    variety: ClassVar[str | None] = None
    """The field that, with the kind, makes the default name."""

    @property
    def title(self) -> str:
        variety = f"-{getattr(self, self.variety)}" if self.variety else ""
        return self.name or self.kind + variety

    def grid(self) -> list[dict[str, Any]]:
        """Every combination of the estimator's parameters."""
        axes = {
            key: value if isinstance(value, tuple) else (value,)
            for key, value in self
            if key not in ("kind", "name", "features")
        }
        return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


class _KernelCandidate(_Candidate):
    variety = "kernel"
    kernel: KernelName = Field("rbf", description="The kernel function.")
    C: Grid[Positive] = Field((0.3, 3.0), description="The cost of an error in training.")
    gamma: Grid[Positive] = Field(
        (1.0,), description="The kernel's scale, in units of 1 / number of features."
    )


class Svm(_KernelCandidate):
    """Support vector machine."""

    kind: Literal["svm"] = "svm"


class LsSvm(_KernelCandidate):
    """Least-squares support vector machine."""

    kind: Literal["ls-svm"] = "ls-svm"


class Knn(_Candidate):
    """K nearest neighbours."""

    variety = "metric"
    kind: Literal["knn"] = "knn"
    metric: Literal["euclidean", "cityblock"] = Field("euclidean", description="The distance.")
    k: Grid[Count] = Field((5, 15, 31), description="How many neighbours vote.")


class Discriminant(_Candidate):
    """Least-squares linear discriminant."""

    kind: Literal["discriminant"] = "discriminant"
    ridge: Grid[Positive] = Field((1.0,), description="The penalty on squared weights.")


class Logistic(_Candidate):
    """Logistic regression."""

    kind: Literal["logistic"] = "logistic"
    C: Grid[Positive] = Field((0.01, 0.1, 1.0), description="The inverse of the ridge penalty.")


class Elm(_Candidate):
    """Optimally pruned extreme learning machine."""

    variety = "neurons"
    kind: Literal["elm"] = "elm"
    neurons: Neurons = Field("linear-sigmoid-gaussian", description="The kinds of neuron.")
    hidden: Grid[Count] = Field((50,), description="Random neurons of each kind, before pruning.")


class Pnn(_Candidate):
    """Probabilistic neural network."""

    kind: Literal["pnn"] = "pnn"
    sigma: Grid[Positive] = Field(
        (0.1, 0.2, 0.4, 0.8), description="The window's width, as an RMS difference of features."
    )


class Tree(_Candidate):
    """Decision tree."""

    kind: Literal["tree"] = "tree"
    depth: Grid[Annotated[int, Field(ge=1, le=32)]] = Field(
        (2, 4, 8), description="The most questions on the way to a leaf."
    )
    leaf: Grid[Count] = Field((3,), description="The fewest planes in a leaf.")


class Forest(_Candidate):
    """Extremely randomised trees."""

    kind: Literal["extra-trees"] = "extra-trees"
    trees: Count = Field(200, description="How many trees vote.")
    leaf: Grid[Count] = Field((2,), description="The fewest planes in a leaf.")
    share: Grid[Annotated[float, Field(gt=0, le=1)]] = Field(
        (0.2,), description="The share of features tried at each split."
    )


class Bayes(_Candidate):
    """Gaussian naive Bayes."""

    kind: Literal["naive-bayes"] = "naive-bayes"


class Lvq(_Candidate):
    """Learning vector quantisation."""

    kind: Literal["lvq"] = "lvq"
    prototypes: Grid[Count] = Field((32,), description="Hidden neurons, shared among the classes.")
    rate: Grid[Annotated[float, Field(gt=0, le=0.5)]] = Field(
        (0.05,), description="The first learning rate; it falls to zero."
    )
    epochs: Grid[Count] = Field((100,), description="Passes over the training planes.")


Candidate = Annotated[
    Svm | LsSvm | Knn | Discriminant | Logistic | Elm | Pnn | Tree | Forest | Bayes | Lvq,
    Field(discriminator="kind"),
]


class Selection(Settings):
    """Which features reach the classifiers. By default, all."""

    without: tuple[str, ...] = Field(
        (), description='Leave out features that match a pattern, such as "lbp_*".'
    )
    p_value: float | None = Field(
        None, gt=0, le=1, description="Keep features that pass a t-test at this level."
    )
    mrmr: Grid[Count] | None = Field(
        None, description="Rank features by mRMR-MIQ and keep this many."
    )


class LearnSettings(Settings):
    """How features become a probability and a prediction."""

    selection: Selection = Field({}, validate_default=True, description="Feature selection.")
    classifiers: tuple[Candidate, ...] = Field(
        ({"kind": "svm"},),
        validate_default=True,
        min_length=1,
        max_length=64,
        description="The classifiers to tune and compare.",
    )
    combine: Literal["best", "average"] = Field(
        "best", description="Keep the classifier that does best in training, or average them all."
    )
    operating_point: Literal["balanced", "likeliest", "sensitivity", "specificity"] = Field(
        "balanced", description="How the threshold on the positive class is chosen."
    )
    target: float | None = Field(
        None, gt=0, lt=1, description="The sensitivity or specificity to reach."
    )
    uncertain: float = Field(
        0.0, ge=0, lt=1, description="The share of cases, nearest the threshold, called uncertain."
    )
    planes_per_case: int = Field(12, ge=1, description="The most planes of a case to train on.")
    max_planes: int = Field(5000, ge=100, le=50_000, description="The most planes in one fit.")
    inner_folds: int = Field(5, ge=2, le=20, description="Folds for tuning and calibration.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.target is None) == (self.operating_point in ("sensitivity", "specificity")):
            raise ValueError(
                '`target` and an `operating_point` of "sensitivity" or "specificity" go together'
            )
        titles = [candidate.title for candidate in self.classifiers]
        for title in titles:
            if titles.count(title) > 1:
                raise ValueError(f"two classifiers are called {title!r}: give each a `name`")
        return self
