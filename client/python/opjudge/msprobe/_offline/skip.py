from __future__ import annotations


class Skip(Exception):
    """An API, or its backward, cannot be replayed."""

    def __init__(self, reason: str, *, incomplete: bool = False) -> None:
        super().__init__(reason)
        # Whether something is amiss, rather than beyond what any dump can tell.
        self.incomplete = incomplete
