-- One row per thing that curation remembers of a pack: a claim, a refusal, an objection, or its coverage.
-- It holds the model's answers and references to runs, never the text of a pack.
create table curation_records (pack_name varchar not null, record_type varchar not null, record varchar not null);
