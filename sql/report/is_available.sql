-- One row: whether the analyst tables have the report's columns, which those of the first release lack.
select count(*) > 0 from duckdb_columns() where table_name = 'runs' and column_name = 'est_waste_usd';
