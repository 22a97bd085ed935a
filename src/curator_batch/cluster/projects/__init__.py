"""Builds `run_projects`: groups each company's working directories into repositories, and names them."""

from collections import defaultdict

from curator_batch.cluster.projects.grouping import Location, Overlap, group_locations
from curator_batch.cluster.projects.naming import assign_project_names
from curator_batch.warehouse.database import Warehouse, encode_json


def build_run_projects(db: Warehouse) -> None:
    locations: dict[str | None, list[Location]] = defaultdict(list)
    overlaps: dict[str | None, list[Overlap]] = defaultdict(list)
    for location in db.fetch_records(Location, "projects/locations"):
        if location.directory_key is not None or location.origin_key is not None:
            locations[location.company].append(location)
    for overlap in db.fetch_records(Overlap, "projects/overlaps") if locations else ():
        overlaps[overlap.company].append(overlap)
    rows = {}
    for company, company_locations in locations.items():
        groups = group_locations(company_locations, overlaps[company])
        for project, group in zip(assign_project_names(groups), groups, strict=True):
            for location in group:
                rows[company, location.directory_key, location.origin_key] = {
                    "company": company,
                    "project": project,
                    "directory_key": location.directory_key,
                    "origin_key": location.origin_key,
                    "origin": location.origin,
                    "directory_name": location.directory_name,
                }
    db.run("projects/run_projects", locations=encode_json(list(rows.values())))
