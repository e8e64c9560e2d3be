-- Mark every record of a file that another file repeats or extends. This is what catches records with no id.
-- Two files qualify when their first rows are identical, text and all, and one's records are the other's first.
update records set is_copy = true where source_id in (
    with chains as (
        select
            source_id,
            head,
            row_number() over in_order as length,
            sum(hash(
                timestamp, request_id, action_scope, route_id, model_alias, provider_family, native_reason,
                http_status, input_units, output_units
            )) over in_order as chain,
            count(*) over (partition by source_id) as full_length
        from records join sources using (source_id)
        where head in (select head from sources group by head having count(*) > 1)
        window in_order as (partition by source_id order by records.rowid rows unbounded preceding)
    )

    select shorter.source_id
    from chains as shorter join chains as longer using (head, length, chain)
    where shorter.length = shorter.full_length
        and (longer.full_length > shorter.full_length or longer.source_id < shorter.source_id)
)
