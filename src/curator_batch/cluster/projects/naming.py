"""Gives each repository the shortest name that no other repository of the company shares."""

from collections import Counter
from collections.abc import Sequence

from curator_batch.cluster.projects.grouping import Location
from curator_batch.keys import compute_hex_digest
from curator_batch.repositories.directories import is_generic_name


def assign_project_names(groups: Sequence[list[Location]]) -> list[str]:
    candidates = list(map(_list_candidate_names, groups))
    counts = Counter(name.casefold() for names in candidates for name in names)
    return [next((name for name in names if counts[name.casefold()] == 1), names[-1]) for names in candidates]


def _list_candidate_names(group: list[Location]) -> list[str]:
    """Return candidate names for `group`, such as `shop` and `acme/shop`. The last has a hash suffix and is unique.

    `group` is ordered by first run, so that a name does not change as later runs arrive.
    """
    origins = (location.origin for location in group if location.origin)
    links = {location.link for location in group if location.link}
    if remote := next(origins, None) or (links.pop() if len(links) == 1 else None):
        components = remote.split("/")
        names = ["/".join(components[-length:]) for length in range(1, len(components) + 1)]
    else:
        names = _list_directory_names(group)
    return [*names, f"{names[0]}-{compute_hex_digest(group[0].node)[-6:]}"]


def _list_directory_names(group: list[Location]) -> list[str]:
    keys = {location.directory_key for location in group}
    top_level = [location for location in group if keys.isdisjoint(location.ancestor_keys)]
    top_level = [location for location in top_level if location.ancestor_keys] or top_level  # a hash has none
    main = top_level[0]
    shortest = min(top_level, key=lambda location: len(location.directory_name or ""))
    if all((location.directory_name or "").startswith(shortest.directory_name or "") for location in top_level):
        main = shortest  # `shop` beside `shop-login`
    elif main.parent_name and all(location.ancestor_keys == main.ancestor_keys for location in top_level):
        return [main.parent_name]  # `shop/lisbon` beside `shop/oslo`
    name = main.directory_name or ""
    if not main.parent_name:
        return [name]
    return [f"{main.parent_name}/{name}"] if is_generic_name(name) else [name, f"{main.parent_name}/{name}"]
