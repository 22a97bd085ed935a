"""`[[libraries]]`: existing skills and instruction files."""

from curator_batch.settings.section import Location, Section


class Library(Section):
    path: Location
    """A local directory to search for skills and instruction files, or one such file."""
    company: str | None = None
    """The company whose agents read it; by default every company."""
    department: str | None = None
    """The department whose agents read it; by default every department."""
    project: str | None = None
    """The one project whose agents read it, such as the repository that it is in; by default every project."""
    repo: bool = False
    """`path` is a checkout, so its project is identified from Git metadata and the logs."""
    read_only: bool = False
    """Never write into it. A change to one of its skills is proposed as a local copy."""
