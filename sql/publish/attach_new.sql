-- A new snapshot, in a format that DuckDB 1.1 and later can read; 1.0 fails on a column of empty lists.
attach $path as snapshot (storage_version 'v1.0.0');
