-- What became of the rows just loaded? One row per source. $source_ids
select
    source_id,
    count(*) filter (where is_call) as calls,
    count(*) filter (where is_call and coalesce(strlen(request_id), 0) < 5) as without_id,
    count(*) filter (where not is_call) as skipped,
    count(*) filter (where is_call is null) as empty,
    count(*) filter (where is_call and misread > 0) as misread,
    count(*) filter (where coalesce(native_reason, error_code, ending_hint) is null and coalesce(http_status < 400, true))
        as reasonless
from records
where source_id in (select unnest($source_ids)) and source_id between $lowest and $highest
group by source_id
