-- What `--by` can name. The `grouped` view adds `group_key`, which joins the named parts with chr(31).
create or replace temp macro key_part(x) as coalesce(replace(x::varchar, chr(31), ' '), chr(30));

create or replace temp view groupable as
select
    *,
    (select name from sources where sources.source_id = judged.source_id) as source,
    strftime(timestamp, '%Y-%m-%d') as day,
    strftime(timestamp, '%Y-%m-%d %H:00') as hour,
    strftime(timestamp, '%G-W%V') as week,
    strftime(timestamp, '%A') as weekday
from judged
where in_scope
