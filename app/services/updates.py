"""Selection of the version that an update is merged into."""

from dataclasses import dataclass

from ..errors import Conflict
from ..storage.preconditions import Precondition
from .families import Family
from .model import Model, build_deleted_error


@dataclass(frozen=True)
class Update:
    parent: Model
    # The ref names a version or an alias. A bare name follows the updates that commit first.
    is_pinned: bool
    branch: bool

    @property
    def may_branch(self) -> bool:
        """`branch` has no effect on a bare name."""
        return self.branch and self.is_pinned


def select_parent(update: Update, family: Family | None, precondition: Precondition) -> Model:
    """Return the version to merge into, given the current versions of the model's name."""
    parent = update.parent
    if family is None:
        raise build_deleted_error(parent)
    newest = family.newest
    if not update.is_pinned and newest.version > parent.version and newest.origin == parent.origin:
        parent = newest
    if parent.version not in family.versions:
        raise build_deleted_error(parent)
    precondition.check_version(parent.name, parent.version if update.is_pinned else newest.version)
    if parent.version != newest.version and not update.may_branch:
        raise Conflict(
            "stale_version",
            f"{parent.ref} is not the newest version: {newest.ref} is. No rows were added. Update "
            f"`{parent.name}` to add them to the newest version, or `{parent.ref}` with ?branch=true.",
        )
    return parent
