-- Forces a reread of the files that hold runs of these tenants.
update log_files set reading_key = 0
where file_key in (
    select file_key
    from run_versions
    join run_facts using (version_key)
    semi join unnest($tenants::json::struct(company varchar, department varchar)[]) as tenants (tenant)
        on tenant.company is not distinct from company and tenant.department is not distinct from department
);
