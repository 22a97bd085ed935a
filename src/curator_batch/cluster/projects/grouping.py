"""Groups working directories into repositories, applying the strongest evidence first.

Directories and remotes are nodes of a union-find structure. Different remotes are merged only as a fork or a rename.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct

from curator_batch.repositories.directories import is_generic_name

# The share of a directory's runs with a remote that must agree on it before the other runs inherit it.
_MIN_REMOTE_SHARE = 0.75


class Location(Struct):
    company: str | None
    directory_key: int | None
    origin_key: int | None
    link_key: int | None
    origin: str | None
    link: str | None
    directory_name: str | None
    parent_name: str | None
    portable_key: int | None
    ancestor_keys: list[int]
    worktree_keys: list[int]
    is_root: bool
    is_repository: bool
    is_external: bool
    run_count: int
    first_run_at: datetime

    @property
    def node(self) -> int:
        return self.origin_key or self.directory_key or 0


class Overlap(Struct):
    company: str | None
    directory_key: int
    origin_key: int | None
    other_directory_key: int
    other_origin_key: int | None


class _Partition:
    def __init__(self, remote_keys: Iterable[int]) -> None:
        self._parents: dict[int, int] = {}
        self._roots_with_remote = set(remote_keys)

    def find_root(self, node: int) -> int:
        while (parent := self._parents.get(node, node)) != node:
            self._parents[node] = self._parents.get(parent, parent)
            node = parent
        return node

    def has_remote(self, node: int) -> bool:
        return self.find_root(node) in self._roots_with_remote

    def merge(self, nodes: Iterable[int], *, across_remotes: bool = False) -> bool:
        """Merge the sets of `nodes`. Return False without merging if several have a remote, unless `across_remotes`."""
        roots = set(map(self.find_root, nodes))
        remote_roots = roots & self._roots_with_remote
        if len(remote_roots) > 1 and not across_remotes:
            return False
        self._parents |= dict.fromkeys(roots, min(remote_roots or roots))
        return True


def group_locations(locations: Sequence[Location], overlaps: Sequence[Overlap]) -> list[list[Location]]:
    """Return `locations` grouped by repository. The result depends on their order, so the SQL query sorts them."""
    partition = _Partition(key for location in locations for key in (location.origin_key, location.link_key) if key)
    directories: dict[int, list[Location]] = defaultdict(list)
    for location in locations:
        if location.directory_key is not None:
            directories[location.directory_key].append(location)
    _merge_forks_and_renames(partition, locations, overlaps)
    for key, members in directories.items():
        _merge_with_dominant_remote(partition, key, members)
    for location in locations:
        partition.merge([location.node, *location.worktree_keys])
    _merge_subdirectories(partition, directories)
    _merge_overlapping_locations(partition, overlaps)
    _merge_by_path(partition, locations)
    groups: dict[int, list[Location]] = defaultdict(list)
    for location in locations:
        groups[partition.find_root(location.node)].append(location)
    return list(groups.values())


def get_remote_name(remote: str) -> str:
    return remote.rpartition("/")[2]


def _merge_forks_and_renames(partition: _Partition, locations: Sequence[Location], overlaps: Sequence[Overlap]) -> None:
    for location in locations:
        is_fork = (
            location.origin and location.link and get_remote_name(location.origin) == get_remote_name(location.link)
        )
        if is_fork and location.link_key:
            partition.merge([location.node, location.link_key], across_remotes=True)
    for overlap in overlaps:
        if overlap.directory_key == overlap.other_directory_key and overlap.origin_key and overlap.other_origin_key:
            partition.merge([overlap.origin_key, overlap.other_origin_key], across_remotes=True)


def _merge_with_dominant_remote(partition: _Partition, directory_key: int, members: list[Location]) -> None:
    """Merge `directory_key` with the dominant origin of `members`, or their dominant link if none has an origin."""
    has_origin = any(member.origin_key for member in members)
    run_counts: Counter[int] = Counter()
    for member in members:
        if remote_key := member.origin_key if has_origin else member.link_key:
            run_counts[partition.find_root(remote_key)] += member.run_count
    for remote_key, run_count in run_counts.items():
        if run_count >= _MIN_REMOTE_SHARE * run_counts.total():
            partition.merge([directory_key, remote_key])


def _merge_subdirectories(partition: _Partition, directories: dict[int, list[Location]]) -> None:
    """Merge each of `directories` with its enclosing repository, unless it is a root or has a different remote."""
    repository_keys = {key for key, members in directories.items() if any(member.is_repository for member in members)}
    children: dict[int, list[int]] = defaultdict(list)
    for key, members in directories.items():
        ancestor_key = next(filter(repository_keys.__contains__, members[0].ancestor_keys), None)
        if ancestor_key and not any(member.is_root for member in members):
            children[ancestor_key].append(key)
    for ancestor_key, keys in children.items():
        if not partition.merge([ancestor_key, *keys]):
            partition.merge([ancestor_key, *(key for key in keys if not partition.has_remote(key))])


def _merge_overlapping_locations(partition: _Partition, overlaps: Sequence[Overlap]) -> None:
    neighbors: dict[int, list[int]] = defaultdict(list)
    for overlap in overlaps:
        node, other_node = (
            overlap.origin_key or overlap.directory_key,
            overlap.other_origin_key or overlap.other_directory_key,
        )
        neighbors[node].append(other_node)
        neighbors[other_node].append(node)
    for node, other_nodes in neighbors.items():
        if not partition.has_remote(node):
            partition.merge([node, *other_nodes])


def _merge_by_path(partition: _Partition, locations: Sequence[Location]) -> None:
    """Merge `locations` with equal `portable_key`, and each external worktree with the only repository of its name."""
    clones: dict[int, list[int]] = defaultdict(list)
    nodes_by_name: dict[str, list[int]] = defaultdict(list)
    for location in locations:
        if location.portable_key:
            clones[location.portable_key].append(location.node)
        if not location.is_external:
            for name in {location.directory_name or "", get_remote_name(location.origin or "")}:
                nodes_by_name[name].append(location.node)
    for nodes in clones.values():
        partition.merge(nodes)
    for location in locations:
        name = location.directory_name or ""
        if location.is_external and name and not is_generic_name(name):
            nodes_by_name[name] = list(set(map(partition.find_root, nodes_by_name[name])))
            if len(nodes_by_name[name]) == 1:
                partition.merge([location.node, *nodes_by_name[name]])
