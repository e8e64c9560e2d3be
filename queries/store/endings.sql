-- What each kind means under the mapping in force. $endings is a JSON array, one object per kind.
create or replace temp table endings as
select
    logged_routes.*,
    kinds.native_reason,
    coalesce(kinds.cache_hit, false) as is_cached,
    meaning.* exclude (kind),
    cause not in ('rejected', 'unavailable') as is_generation,
    state = 'incomplete_limit' as is_truncated,
    cause in ('aborted', 'stream_dropped') as is_interrupted,
    cause in ('natural', 'stop_sequence', 'tool_call') as is_finished
from (
    select unnest(from_json($endings, '[{
        "kind": "UBIGINT", "state": "VARCHAR", "cause": "VARCHAR", "word": "VARCHAR",
        "has_reason": "BOOLEAN", "is_allowed": "BOOLEAN"
    }]'), recursive := true)
) as meaning
join logged_routes using (kind)
join kinds using (kind)
