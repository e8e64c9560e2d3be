-- Measure hidden cuts instead, among the records that have token counts.
create or replace temp view measured as
select
    judged.*,
    metric_kinds.is_counted and suspected is not null as is_counted,
    coalesce(suspected, false) as is_event
from judged join metric_kinds using (kind)
where in_scope
