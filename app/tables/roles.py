"""What the spec makes of each training column: a target, the weight, an input, or nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..arrays import Indices
from ..errors import Invalid, listing, quote
from ..limits import MAX_TARGETS
from ..schemas.encoding import Category, Encoding
from ..schemas.replies import Notice
from ..schemas.spec import Columns, DeclaredType, Slice, Spec
from .binding import Binding, compact
from .columns import ColumnType, column_types, date_order, describe_type
from .header import Header, position_in
from .json_rows import target_names
from .source import Source
from .table import Cell, label

_LEFT_OUT = {
    "identifier": "Left out, as identifiers or a saved index: {}. To keep one, name it in `features`, or set "
    "its type in `column_types`.",
    "index": "Left out, as a row index without a name: {}.",
    "date": "Left out, as dates: {}. To use one as days since 1970, name it in `features`.",
    "empty": "Left out, as they have no values: {}.",
}


@dataclass(frozen=True)
class Roles:
    """The columns that are no features."""

    header: Header
    targets: list[int]
    target_names: list[str]
    weight: int | None
    groups: int | None
    time: int | None

    @property
    def reserved(self) -> set[int | None]:
        return {*self.targets, self.weight, self.groups, self.time}


def find_roles(header: Header, spec: Spec) -> Roles:
    wanted = [spec.target] if isinstance(spec.target, str) else spec.target
    if wanted == ["y"] and not header.named and not header.n_targets:
        header = replace(header, names=(*header.names[:-1], "y"))
    if header.n_targets:
        targets, names = header.given_targets, wanted or target_names(header.n_targets)
        if len(names) != len(targets) or any(header.find(name) is not None for name in wanted or ()):
            raise Invalid(
                "invalid_field", "The rows come with `y`, so `target` may only give its columns new names."
            )
    elif wanted is None and header.find("y") is None:
        hint = f"one of {listing(header.names)}" if header.named else '"y" for the last column, or x0, x1, …'
        raise Invalid("no_target", f"There is no target. Send `y`, or set `target` to {hint}.")
    else:
        listed = [name for item in wanted or ["y"] for name in _split(header, item)]
        if len(listed) > MAX_TARGETS:
            raise Invalid("too_many_targets", f"`target` may name up to {MAX_TARGETS} columns.")
        targets = [header.require(name, "`target` names") for name in listed]
        names = [header.names[column] for column in targets]
    weight = header.given_weight
    if spec.weight is not None:
        if weight is not None:
            raise Invalid(
                "invalid_field", "Give the weights as either `sample_weight` or the column `weight`."
            )
        weight = header.require(spec.weight, "`weight` names")
    if len(set(names)) < len(names) or len({*targets, weight}) <= len(targets):
        raise Invalid("invalid_field", "`target` and `weight` name one column twice. Give each its own.")
    groups = spec.cv.groups if spec.cv else None
    return Roles(
        header,
        targets,
        names,
        weight,
        None if groups is None else header.require(groups, "`cv.groups` names"),
        None if spec.time is None else header.require(spec.time, "`time` names"),
    )


def draft_encoding(
    source: Source, counts: Indices, roles: Roles, spec: Spec
) -> tuple[Encoding, Binding, list[Notice]]:
    """The encoding without what is learnt from the values: levels and fills."""
    header, derived = roles.header, {feature.name: feature for feature in spec.derived or ()}
    for name in derived:
        if name in header.names or len(derived) < len(spec.derived or ()):
            raise Invalid("duplicate_feature", f"The derived feature {quote(name)} needs a name of its own.")
    terms, explicit = _choose_terms(roles, spec, list(derived))
    operands = _operands(roles, spec)
    declared = _declared_categories(roles, spec)
    wanted = list(dict.fromkeys([*_columns(terms), *operands.values()]))
    overrides = resolve_column_types(header, spec)
    for column in [*roles.targets, roles.weight]:
        if column is not None and overrides.get(column, "number") != "number":
            raise Invalid(
                "invalid_field",
                f"`column_types` makes {quote(header.names[column])} a {overrides[column]}, but a target or "
                "a weight must be a number. Remove that entry.",
            )
    for column in declared:
        if overrides.get(column, "category") != "category":
            raise Invalid(
                "invalid_field",
                f"`column_types` makes {quote(header.names[column])} a {overrides[column]}, and "
                "`categorical` or `reference` makes it a category. Remove one of them.",
            )
    types = column_types(
        source, counts, [column for column in wanted if column not in declared and column not in overrides]
    )
    types |= {
        column: "date"
        for column, declared_type in overrides.items()
        if declared_type == "date" and column in wanted
    }

    left_out = {
        column: sort for column, sort in types.items() if sort != "category" and column not in explicit
    }
    for column, sort in types.items():
        if column in operands.values():
            left_out.pop(column, None)
        if sort == "empty" and column not in left_out:
            raise Invalid(
                "empty_column", f"Column {quote(header.names[column])} has no values. Leave it out."
            )
    terms = [term for term in terms if term not in left_out]
    inputs = [column for column in wanted if column not in left_out]
    if not terms:
        causes = " ".join(notice.message for notice in _notices(header, left_out))
        raise Invalid("no_features", f"No column is left to be a feature. {causes}".strip())
    textual = {column for column, sort in types.items() if sort in ("category", "identifier")} | declared
    for name, column in operands.items():
        if column in textual:
            raise Invalid("not_a_number", f"`derived` takes numbers, and {quote(name)} is a category.")
    _check_names(header, inputs)

    names, categories = header.names, [column for column in inputs if column in textual]
    input_names = [names[column] for column in inputs]
    encoding = Encoding.model_construct(
        inputs=input_names,
        terms=[term if isinstance(term, str) else names[term] for term in terms],
        categories=[Category(name=names[column], levels=[]) for column in categories],
        dates={
            names[column]: spec.date_order or date_order(counts, column)
            for column, sort in types.items()
            if sort == "date" and column not in left_out
        },
        compact_dates=[
            names[column]
            for column, column_type in types.items()
            if column_type == "date" and column not in left_out and not counts[Cell.DATE, column]
        ],
        derived=[
            feature.model_copy(
                update={"of": [names[operands[of]] if of in operands else of for of in feature.of]}
            )
            for feature in derived.values()
        ],
        missing=spec.missing,
        unseen=spec.unseen,
        level_case=spec.level_case,
        na_values=markers_of(spec),
        targets=roles.target_names,
        target_transform=spec.target_transform,
        weight=None if spec.weight is None or roles.weight is None else names[roles.weight],
        columns=None if list(names) == input_names else list(names),
        named=header.named,
        decimal_comma=header.decimal_comma,
    )
    numbers = compact([column for column in inputs if column not in textual])
    return encoding, Binding(numbers, categories, roles.targets, roles.weight), _notices(header, left_out)


def text_columns(spec: Spec, header: Header) -> set[int]:
    """The columns that a fit reads as labels."""
    if not (spec.categorical or spec.reference or spec.column_types or (spec.cv and spec.cv.groups)):
        return set()
    try:
        roles = find_roles(header, spec)
        return _declared_categories(roles, spec) | ({roles.groups} if roles.groups is not None else set())
    except Invalid:
        # The fit raises this again, after any fault of the file, which is the likelier cause.
        return set()


def unused_columns(spec: Spec, header: Header) -> set[int]:
    """The columns that a fit is told not to read."""
    if spec.features is None and not spec.exclude:
        return set()
    try:
        roles = find_roles(header, spec)
        terms = _choose_terms(roles, spec, [feature.name for feature in spec.derived or ()])[0]
        return set(range(len(header.names))).difference(
            terms, _operands(roles, spec).values(), roles.reserved
        )
    except Invalid:
        return set()


def resolve_column_types(header: Header, spec: Spec) -> dict[int, DeclaredType]:
    declared_types = (spec.column_types or {}).items()
    return {
        header.require(name, "`column_types` names"): declared_type for name, declared_type in declared_types
    }


def markers_of(spec: Spec) -> list[str]:
    return [label(marker) for marker in spec.na_values or ()]


def _declared_categories(roles: Roles, spec: Spec) -> set[int]:
    named = _columns(_resolve(spec.categorical, roles, "categorical", ())[0])
    named += [
        column
        for column, declared_type in resolve_column_types(roles.header, spec).items()
        if declared_type == "category"
    ]
    return {*named, *(roles.header.require(name, "`reference` names") for name in spec.reference or ())}


def _choose_terms(roles: Roles, spec: Spec, derived: list[str]) -> tuple[list[int | str], set[int | str]]:
    """Columns by position and derived features by name; and those that `features` names one by one."""
    chosen, explicit = _resolve(
        Slice() if spec.features is None else spec.features, roles, "features", derived
    )
    for column in explicit & {*roles.targets}:
        raise Invalid(
            "invalid_field", f"`features` has {quote(roles.header.names[int(column)])}, which is a target."
        )
    excluded = set(_resolve(spec.exclude, roles, "exclude", derived)[0])
    return [term for term in dict.fromkeys([*chosen, *derived]) if term not in excluded], explicit


def _resolve(
    columns: Columns | None, roles: Roles, field: str, derived: Sequence[str]
) -> tuple[list[int | str], set[int | str]]:
    header, reserved, places = roles.header, roles.reserved, range(len(roles.header.names))
    chosen: dict[int | str, None] = {}
    explicit: set[int | str] = set()
    for item in [columns] if isinstance(columns, Slice) else columns or ():
        if isinstance(item, Slice):
            run = places[item.start : item.stop : item.step]
            chosen |= dict.fromkeys(column for column in run if column not in reserved)
            continue
        if isinstance(item, str):
            names = [item] if item in derived else _split(header, item)
            found = [name if name in derived else _find(header, name, field) for name in names]
        elif -len(places) <= item < len(places):
            found = [places[item]]
        else:
            raise Invalid(
                "unknown_column", f"`{field}` has position {item}, and the last is {len(places) - 1}."
            )
        chosen |= dict.fromkeys(found)
        explicit.update(found)
    return list(chosen), explicit


def _split(header: Header, text: str) -> list[str]:
    """A form field is often typed as one list with commas."""
    return [text] if header.find(text) is not None else [name.strip() for name in text.split(",")]


def _find(header: Header, name: str, field: str) -> int:
    """A column's name comes before a position that is spelt alike."""
    position = position_in(name, len(header.names)) if header.find(name) is None else None
    return header.require(name, f"`{field}` names") if position is None else position


def _operands(roles: Roles, spec: Spec) -> dict[str, int]:
    """The columns that derived features are made of, by the name that the spec gives them."""
    operands, earlier = {}, set()
    for feature in spec.derived or ():
        for name in feature.of:
            if name not in earlier:
                operands[name] = roles.header.require(
                    name, f"the derived feature {quote(feature.name)} names"
                )
                if operands[name] in roles.targets:
                    raise Invalid(
                        "invalid_field", f"The derived feature {quote(feature.name)} is made of a target."
                    )
        earlier.add(feature.name)
    return operands


def _columns(terms: Sequence[int | str]) -> list[int]:
    return [term for term in terms if isinstance(term, int)]


def _check_names(header: Header, inputs: Sequence[int]) -> None:
    """Later rows are matched by name, so each input needs one of its own."""
    for column in inputs if header.named and (header.has_repeats or "" in header.names) else ():
        if not header.names[column]:
            raise Invalid(
                "unnamed_column",
                f"Column {column} (counting from 0) has no name. Name it, or put {column} in `exclude`.",
            )
        header.find(header.names[column])


def _notices(header: Header, left_out: Mapping[int, ColumnType]) -> list[Notice]:
    notices = []
    for sort, message in _LEFT_OUT.items():
        if names := [
            header.names[column] or f"column {column}"
            for column in left_out
            if describe_type(left_out[column]) == sort
        ]:
            notices.append(Notice(code=f"{sort}_column", message=message.format(listing(names, 50))))
    return notices
