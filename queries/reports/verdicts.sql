-- The records that broke a rule, or that lacked what it takes to tell (`broken` is null).
create or replace temp table verdicts (rule varchar, row_id bigint, broken boolean, wasted_units bigint)
