-- DuckDB spills to disk above this limit.
set memory_limit = $limit;
