"""One version of a model. Its documents stay bytes until something needs them parsed."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from ..errors import Conflict, Damaged, Invalid, NotFound, listing, quote
from ..limits import MAX_GRAM_FEATURES
from ..regression.uncertainty import Uncertainty
from ..schemas.encoding import Formula
from ..schemas.replies import Fitted
from ..storage.catalog import checksum
from ..storage.files import Arrays, read_arrays
from .predictor import Predictor

ARRAYS_FILE = "arrays.npz"
LIGHT_BYTES = 2**18
KEPT_FEATURES = 500


@dataclass(frozen=True)
class Draft:
    """A model that has no version yet. Its arrays, if it has any, are ARRAYS_FILE in the request's folder."""

    name: str | None
    card_json: bytes
    formula_json: bytes
    has_arrays: bool


@dataclass(frozen=True)
class Model:
    name: str
    version: int
    created_at: str
    card_json: bytes  # a `Fitted`
    formula_json: bytes
    checksum: int
    # Groups of arrays: summary, uncertainty, sample (fitted, residuals) and held_out (residuals, and
    # since format 2 weights).
    arrays_file: Path | None

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the documents without what has been parsed from them."""
        return Model, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def ref(self) -> str:
        return f"{self.name}@{self.version}"

    @cached_property
    def is_light(self) -> bool:
        """Whether it is small enough to be parsed and used on the event loop."""
        return len(self.formula_json) <= LIGHT_BYTES

    def card(self, aliases: list[str]) -> bytes:
        self._check()
        return b",".join([orjson.dumps(self._identity(aliases))[:-1], memoryview(self.card_json)[1:]])

    def listed(self, aliases: list[str]) -> dict[str, Any]:
        return self._identity(aliases) | self._headline

    @cached_property
    def fitted(self) -> Fitted:
        self._check()
        return Fitted.model_validate_json(self.card_json)

    @cached_property
    def origin(self) -> str:
        """The ref of the fit or import from which this version was derived by updates alone."""
        self._check()
        return orjson.loads(self.card_json).get("origin") or self.ref

    @property
    def formula(self) -> Formula:
        self._check()
        return Formula.model_validate_json(self.formula_json)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.formula)

    @property
    def uncertainty(self) -> Uncertainty:
        """It grows with the square of the features, so that of a large model is not kept."""
        return (
            self._kept_uncertainty if len(self.fitted.features) <= KEPT_FEATURES else self._read_uncertainty()
        )

    @cached_property
    def _kept_uncertainty(self) -> Uncertainty:
        return self._read_uncertainty()

    def _read_uncertainty(self) -> Uncertainty:
        if not self.fitted.spec.is_least_squares:
            raise Invalid(
                "invalid_inference",
                "A penalty or a constraint biases the coefficients, so standard errors and p values would "
                "be invalid. Fit an unconstrained `linear` model, on rows that did not choose its features.",
            )
        arrays = self.arrays("uncertainty")
        if not arrays:
            raise Invalid(
                "too_much_work", f"Standard errors are limited to {MAX_GRAM_FEATURES:,} sparse features."
            )
        return Uncertainty.from_arrays(arrays)

    @cached_property
    def held_out(self) -> Arrays:
        return self.arrays("held_out")

    def intercept(self, target: int) -> float:
        intercept = self.fitted.intercept
        return intercept[target] if isinstance(intercept, list) else intercept

    def arrays(self, group: str) -> Arrays:
        if self.arrays_file is None:
            raise Conflict(
                "no_summary",
                f"{self.ref} was imported without its training summary, which this needs. Export it with "
                "?summary=true, and import that.",
            )
        return read_arrays(self.arrays_file, group)

    def _identity(self, aliases: list[str]) -> dict[str, Any]:
        return {
            "name": self.name,
            "version": self.version,
            "ref": self.ref,
            "created_at": self.created_at,
            "aliases": aliases,
        }

    @cached_property
    def _headline(self) -> dict[str, Any]:
        if not self._is_whole:
            return {"damaged": True}
        card = orjson.loads(self.card_json)
        sizes = {"kind": card["spec"]["kind"], "n_features": len(card["features"])}
        return sizes | {name: card[name] for name in ("alpha", "n_samples", "targets", "metrics")}

    @cached_property
    def _is_whole(self) -> bool:
        return checksum(self.card_json, self.formula_json) == self.checksum

    def _check(self) -> None:
        if not self._is_whole:
            raise Damaged(
                "damaged_model", f"{self.ref} is damaged in the database. Restore a backup, or delete it."
            )


def build_deleted_error(model: Model) -> NotFound:
    return NotFound("model_not_found", f"{model.ref} was deleted while this request was in progress.")


def target_place(targets: list[str], target: str | None) -> int:
    if target is None and len(targets) == 1:
        return 0
    if target is None or target not in targets:
        cause = "There are several targets" if target is None else f"There is no target {quote(target)}"
        raise Invalid("unknown_target", f"{cause}. Set `?target=` to one of {listing(targets)}.")
    return targets.index(target)
