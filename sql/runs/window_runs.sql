-- One row per run in the window.
create or replace view window_runs as
select * exclude (is_in_window) from current_runs where is_in_window and not is_hidden_scope(scope_key);
