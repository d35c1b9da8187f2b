"""The If-Match and If-None-Match preconditions of RFC 9110, section 13.1."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ..errors import Stale

# A comma inside quotes belongs to the tag.
_TAG = re.compile(r'(?:W/)?"[^"]*"|[^\s,]+')


@dataclass(frozen=True)
class Precondition:
    """The entity tags of each header, without quotes. None means that the header is absent."""

    if_match: frozenset[str] | None = None
    if_none_match: frozenset[str] | None = None

    @classmethod
    def parse(cls, if_match: Sequence[str], if_none_match: Sequence[str]) -> Self:
        """Parse the lines of both headers. If-Match compares strongly, so a weak tag never matches it."""
        return cls(_parse_tags(if_match, allow_weak=False), _parse_tags(if_none_match, allow_weak=True))

    def check_version(self, resource: str, version: int | None, code: str = "precondition_failed") -> None:
        """Check a resource whose entity tag is `version`. None means that it does not exist."""
        if version is None:
            self.check_untagged(resource, exists=False, code=code)
        else:
            self._check({"*", str(version)}, f"{resource} is at version {version}", code)

    def check_untagged(self, resource: str, *, exists: bool, code: str = "precondition_failed") -> None:
        """Check a resource that has no entity tag, which only `*` can match."""
        if exists:
            self._check({"*"}, f"{resource} exists and has no entity tag", code)
        else:
            self._check(set(), f"{resource} does not exist", code)

    def _check(self, matching_tags: set[str], state: str, code: str) -> None:
        if self.if_match is not None and self.if_match.isdisjoint(matching_tags):
            raise Stale(code, f"If-Match is not satisfied: {state}. Nothing was changed.")
        if self.if_none_match is not None and not self.if_none_match.isdisjoint(matching_tags):
            raise Stale(code, f"If-None-Match is not satisfied: {state}. Nothing was changed.")


def _parse_tags(lines: Sequence[str], *, allow_weak: bool) -> frozenset[str] | None:
    if not lines:
        return None
    tags = (tag for line in lines for tag in _TAG.findall(line))
    if allow_weak:
        tags = (tag.removeprefix("W/") for tag in tags)
    # A quoted asterisk is an ordinary tag, not the wildcard.
    return frozenset(tag.strip('"') for tag in tags if tag != '"*"')
