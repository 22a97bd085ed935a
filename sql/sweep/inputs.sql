-- One row: the warehouse's inputs to the check for an unchanged sweep.
select
    revision,
    swept_key,
    (select count(*) from run_facts where started_at > make_timestamp(epoch_us(now()))) as future_runs
from progress;
