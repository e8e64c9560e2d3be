-- The last step of every load. `converted` has each field typed, and its text under "NAME text".
select
    * replace (
        reason_rewritten::boolean as reason_rewritten,
        nullif(output_began::boolean, false) as output_began,
        left(as_id(response_id), 400) as response_id,
        -- The name of a span that is no call may hold a query or an address.
        if(is_call::boolean is false and span is not null, struct_update(span, name := null), span) as span,
        route_rank::tinyint as route_rank,
        coalesce(is_call::boolean, true) as is_call
    ),
    hash(
        route_id, model_alias, provider_family, native_reason, ending_hint, error_code, http_status,
        output_units = 0, bytes_emitted > 0 or output_units > 0, stream_started, stream_finished, cache_hit,
        converted.reason_rewritten::boolean, nullif(converted.output_began::boolean, false), logged_by, sample_weight
    ) as kind,
    -- `is_odd` is null for the calls that the general reader found.
    case
        when is_odd is null then false
        when is_odd then true
        -- The test for a blank is slow, and DuckDB would not keep the order of an OR.
        when native_reason in ('end_turn', 'stop', 'tool_calls', 'tool_use', 'length') then false
        -- It may hold the reasons of several choices.
        when regexp_matches("native_reason text", '[,;|]|\w \w') then true
        when strlen(native_reason) > 9 then false
        when not is_blank(native_reason) then false
        else (native_reason is null and needs_no_reason) is not true
    end as is_doubtful
from converted
