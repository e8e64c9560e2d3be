-- Choose what is measured: the causes in $events, among those in $totals. A cache hit is no fresh evidence.
create or replace temp table metric_kinds as
select
    kind,
    list_contains($totals::varchar[], cause) as is_counted,
    list_contains($events::varchar[], cause) and is_counted as is_event
from endings
where not is_cached;

create or replace temp view measured as from scoped join metric_kinds using (kind)
