"""A model as an ONNX graph in float64. A row that the server would refuse gives NaN."""

import unicodedata
from functools import reduce
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from ....arrays import Floats
from ....schemas.encoding import Category
from ....schemas.spec import Derived
from ....tables.cells import marker_values
from ....tables.levels import normalize_width
from ...predictor import Predictor
from .levels import OTHER_WIDTH, lookup_of

_ML = "ai.onnx.ml"
_OPSET, _REGEX_OPSET = 15, 20
# Text that the server normalizes before the lookup: padded, decomposed, or an integer with trailing zeros.
_SPACE = r"[\s\pZ\v\x1c-\x1f\x85]"
_UNTIDY = rf"(?s){_SPACE}.*|.*{_SPACE}|.*[\x{{A0}}\x{{300}}-\x{{36F}}].*|-?\d+\.00+"
# The days from 1970 to the year 10000. A larger date is in another unit, such as YYYYMMDD or seconds.
_MAX_DAYS = 2_932_897.0
# RE2 limits the memory of a compiled pattern.
_MAX_PATTERN_CHARACTERS = 3_000


class _Graph:
    def __init__(self, taken: list[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._taken = set(taken)

    def name(self, wish: str) -> str:
        """Inputs have the names of columns, so any other name may be taken."""
        while wish in self._taken:
            wish += "_"
        self._taken.add(wish)
        return wish

    def add(self, op: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        """An operand that is no name becomes a constant."""
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        output = self.name(name or f"{op}_{len(self.nodes)}")
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def fold(self, op: str, operands: list[str]) -> str:
        return reduce(lambda left, right: self.add(op, left, right), operands)

    def fill(self, values: str, fills: Any) -> str:
        return self.add("Where", self.add("IsNaN", values), fills, values)

    def poison(self, values: str) -> str:
        """A column of zeros, with NaN for each row that is not all finite: ∞ − ∞ is NaN."""
        return self.add("ReduceSum", self.add("Sub", values, values), [1])

    def _constant(self, value: Any) -> str:
        name = self.name(f"constant_{len(self.constants)}")
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def onnx_of(predictor: Predictor, ref: str) -> bytes:
    """One matrix `input` if every input is a plain number, and else a column for each."""
    encoding, numeric = predictor.encoding, predictor.encoder.numeric_inputs
    texts = {category.name for category in encoding.categories}
    by_column = bool(texts or encoding.dates)
    names, width = (encoding.inputs, 1) if by_column else (["input"], len(numeric))
    graph, parts = _Graph(names), []
    if numeric:
        parts += _numeric_parts(
            graph, predictor, graph.add("Concat", *numeric, axis=1) if by_column else "input"
        )
    for category, effects in zip(encoding.categories, predictor.effects, strict=True):
        parts.append(_effect(graph, predictor, category, effects))
    result = graph.add("Add", graph.fold("Add", parts), predictor.offsets)
    if encoding.target_transform:
        result = graph.add("Exp", result)
    output = graph.add("Add", result, graph.poison(result), name="predictions")

    def tensor(name: str, columns: int) -> Any:
        element = TensorProto.STRING if name in texts else TensorProto.DOUBLE
        return helper.make_tensor_value_info(name, element, ["rows", columns])

    inputs, outputs = [tensor(name, width) for name in names], [tensor(output, len(encoding.targets))]
    has_regex = any(node.op_type == "RegexFullMatch" for node in graph.nodes)
    opsets = [helper.make_opsetid("", _REGEX_OPSET if has_regex else _OPSET), helper.make_opsetid(_ML, 2)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, ref, inputs, outputs, graph.constants),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="betahat",
        producer_version=version("betahat"),
    )
    helper.set_model_props(model, {"columns": encoding.model_dump_json(include={"inputs", "targets"})})
    return bytes(model.SerializeToString())


def _numeric_parts(graph: _Graph, predictor: Predictor, numbers: str) -> list[str]:
    """The numeric terms' share of the prediction, and the poison of each thing that may be refused."""
    encoding, encoder = predictor.encoding, predictor.encoder
    is_date = np.array([name in encoding.dates for name in encoder.numeric_inputs])
    for marker in marker_values(encoding.na_values):
        # A date is a number here, but to the server it is not, so no marker may match it.
        markers = np.where(is_date, np.nan, marker) if is_date.any() else marker
        numbers = graph.add("Where", graph.add("Equal", numbers, markers), np.nan, numbers)
    if is_date.any():
        is_too_late = graph.add("Greater", numbers, np.where(is_date, _MAX_DAYS, np.inf))
        numbers = graph.add("Where", is_too_late, np.inf, numbers)
    parts = [graph.poison(graph.fill(numbers, 0.0))]
    places = {name: place for place, name in enumerate(encoder.numbers)}
    made: dict[str, str] = {}
    for derived in encoding.derived:
        operands = [
            made.get(name) or graph.add("Gather", numbers, [places[name]], axis=1) for name in derived.of
        ]
        gaps = graph.fold("Or", [graph.add("IsNaN", operand) for operand in operands])
        values = _operation(graph, derived, operands)
        parts.append(graph.poison(graph.add("Where", gaps, 0.0, values)))
        made[derived.name] = graph.add("Where", gaps, np.nan, values)
    if made:
        numbers = graph.add("Concat", numbers, *made.values(), axis=1)
    if not encoder.numeric_terms:
        return parts
    if encoder.numeric_terms != encoder.numbers:
        numbers = graph.add("Gather", numbers, [places[name] for name in encoder.numeric_terms], axis=1)
    if encoder.fills is None:
        # A matrix product may skip zero coefficients, and with them a gap.
        parts.append(graph.poison(numbers))
    else:
        numbers = graph.fill(numbers, encoder.fills)
    if predictor.origins is not None:
        numbers = graph.add("Sub", numbers, predictor.origins)
    return [graph.add("MatMul", numbers, predictor.slopes.T), *parts]


def _operation(graph: _Graph, derived: Derived, operands: list[str]) -> str:
    if derived.op == "product":
        return graph.fold("Mul", operands)
    if derived.op == "power":
        return graph.add("Pow", *operands, float(derived.degree or 0))
    return graph.add("Log" if derived.op == "log" else "Div", *operands)


def _effect(graph: _Graph, predictor: Predictor, category: Category, effects: Floats) -> str:
    lookup, refused = lookup_of(category, predictor.encoding), len(effects)
    spellings = lookup.caseless_codes | lookup.codes
    codes = graph.add(
        "LabelEncoder",
        category.name,
        domain=_ML,
        keys_strings=list(spellings),
        values_int64s=[refused if code is None else code for code in spellings.values()],
        default_int64=refused if lookup.unseen is None else lookup.unseen,
    )
    if lookup.unseen is not None:
        patterns = [_UNTIDY, *_build_caseless_patterns(list(lookup.caseless_codes))]
        is_untidy = graph.fold(
            "Or", [graph.add("RegexFullMatch", category.name, pattern=each) for each in patterns]
        )
        in_doubt = graph.add("And", is_untidy, graph.add("Equal", codes, lookup.unseen))
        codes = graph.add("Where", in_doubt, refused, codes)
    table = np.vstack([effects, np.full(effects.shape[1], np.nan)])
    return graph.add("Gather", table, graph.add("Squeeze", codes, [1]))


def _build_caseless_patterns(spellings: list[str]) -> list[str]:
    """Build RE2 patterns that together match each spelling in any letter case and character width."""
    groups: list[list[str]] = []
    size = _MAX_PATTERN_CHARACTERS
    for text in dict.fromkeys(normalize_width(text).lower() for text in spellings):
        if len(text) <= _MAX_PATTERN_CHARACTERS:
            if (size := size + len(text)) > _MAX_PATTERN_CHARACTERS:
                groups.append([])
                size = len(text)
            groups[-1].append("".join(map(_build_character_pattern, text)))
    return [f"(?i){'|'.join(group)}" for group in groups]


def _build_character_pattern(char: str) -> str:
    other_width = "".join(OTHER_WIDTH.get(part, part) for part in unicodedata.normalize("NFD", char))
    forms = ("".join(rf"\x{{{ord(part):X}}}" for part in form) for form in dict.fromkeys((char, other_width)))
    return f"(?:{'|'.join(forms)})"
