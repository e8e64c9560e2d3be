-- One call is often traced by several spans: mark all but the one nearest the provider.
update records set is_copy = true where rowid in (
    with calls as (
        select
            rowid as row_id,
            span.trace as trace,
            span.id as id,
            span.parent as parent,
            span.name as name,
            request_id,
            model_alias,
            input_units,
            output_units,
            epoch_us(timestamp) / 1e3 as start_ms,
            start_ms + latency_ms as end_ms,
            latency_ms,
            coalesce(native_reason, error_code, ending_hint) is not null as has_ending
        from records
        where span is not null and not is_copy
    ),

    nested as (
        select outside.row_id as outer_row, inside.row_id as inner_row, inside.id as inner_id,
            outside.has_ending and not inside.has_ending as outer_knows_more
        from calls as outside join calls as inside on outside.trace = inside.trace and outside.id <> inside.id
        where inside.parent = outside.id
            -- Two instrumentations of one call need not be parent and child; parallel calls share a name.
            or (
                outside.parent is distinct from inside.id
                and outside.name <> inside.name
                and outside.start_ms <= inside.start_ms and outside.end_ms >= inside.end_ms
                and (outside.latency_ms, outside.id) > (inside.latency_ms, inside.id)
                and coalesce(
                    contains(outside.model_alias, inside.model_alias) or contains(inside.model_alias, outside.model_alias),
                    true
                )
                and (outside.request_id = inside.request_id or coalesce(
                    outside.output_units = inside.output_units
                        and coalesce(outside.input_units = inside.input_units, true),
                    outside.has_ending and inside.has_ending
                        and outside.latency_ms - inside.latency_ms <= greatest(100, 0.05 * outside.latency_ms)
                ))
            )
    )

    -- The inner span wins, unless it is a lone leaf that did not record the ending and the outer one did.
    select if(
        outer_knows_more and count(distinct inner_id) over (partition by outer_row) = 1
            and inner_row not in (select outer_row from nested),
        inner_row,
        outer_row
    )
    from nested
)
