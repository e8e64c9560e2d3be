-- Mark the records that another record with the same id makes redundant.
-- An id alone is never enough, since backends reuse ids. $pending lists the reasons that mean "not finished yet".
update records set is_copy = true where rowid in (
    with sharing_an_id as (
        select
            rowid as row_id,
            *,
            coalesce(lower(native_reason) in (select unnest($pending::varchar[])), false) as is_pending,
            coalesce(stream_started and stream_finished is not true, false) and native_reason is null
                and output_units is null and error_code is null and ending_hint is null
                and selected_action is null as is_partial_capture
        from records
        where not is_copy
            and hash(request_id) in (from repeated_ids)  -- only narrows the search
            and regexp_matches(request_id, '[\pL\pN]')  -- blanked ids such as "..." are none
    )

    select row_id
    from sharing_an_id
    window
        same_id as (partition by request_id),
        same_attempt as (partition by request_id, timestamp, coalesce(fallback_attempt, 0), coalesce(choice, 0))
    qualify
        row_number() over (
            partition by
                request_id, timestamp, coalesce(fallback_attempt, 0), coalesce(choice, 0),
                if(is_pending, 'pending', nullif(native_reason, '')), input_units, output_units
            -- The copy that says most stays, whichever file came first.
            order by
                ending_hint is null, error_code is null, max_output_units is null, selected_action is null,
                action_scope is null, route_id is null, source_id, row_id
        ) > 1
        or (is_pending and not bool_and(is_pending) over same_id)
        or (is_partial_capture and not bool_and(is_partial_capture) over same_attempt)
)
