-- Which records repeat another? They are marked, never deleted, since their original may be removed later.
-- A rule that compares records by anything new needs a link in additions.sql too.
-- Copies that may differ go into `links`, as in context.sql: each is a giver, and the record that is kept its taker.
-- Changes go to `main.records`, since in a load `records` is only a view of that table.

-- query: mark
-- Mark the givers.
update main.records set is_copy = true where rowid in (select giver from links);

-- query: by_content
-- Mark every record of a file that another file repeats or extends, however few its rows and fields.
-- Two files qualify when their first rows are identical, text and all, and one's records are the other's first.
update main.records set is_copy = true where source_id in (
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
        window in_order as (partition by source_id order by position, records.rowid rows unbounded preceding)
    )

    select shorter.source_id
    from chains as shorter join chains as longer using (head, length, chain)
    where shorter.length = shorter.full_length
        and (longer.full_length > shorter.full_length or longer.source_id < shorter.source_id)
);

-- query: by_run
-- Mark the timed records with no id that a later source repeats in every field: see runs.sql.
create or replace temp table prints as
select rowid as row_id, source_id, timestamp, hash(input_units, output_units) as sizes, hash({fields}, labels) as print
from records
where request_id is null and timestamp is not null and not is_copy;

update main.records set is_copy = true where rowid in (select row_id from shared_rows('prints'));

-- With no time either, only the order shows a run: 16 rows on end, of which 12 differ from each other.
update main.records set is_copy = true where rowid in (
    with windows as (
        select rowid as row_id, source_id, position, list(hash({fields}, labels)) over last_rows as prints
        from records
        where request_id is null and timestamp is null and not is_copy
        window last_rows as (partition by source_id order by position, rowid rows 15 preceding)
    ),

    repeats as (
        select
            row_id, source_id, position,
            source_id < max(source_id) over (partition by hash(prints)) and list_unique(prints) >= 12 as ends_a_run
        from windows
    )

    select row_id
    from repeats
    qualify bool_or(ends_a_run) over (
        partition by source_id order by position, row_id rows between current row and 15 following
    )
);

-- query: repeated_ids
-- The hash of each request id that occurs more than once.
create or replace temp table repeated_ids as
select hash(request_id) as id_hash
from records
where request_id is not null and not is_copy
group by id_hash
having count(*) > 1;

-- query: by_id
-- The records that another record with the same id makes redundant.
-- An id alone is never enough, since backends reuse ids. $pending lists the reasons that mean "not finished yet".
create or replace temp table links as (
    with sharing_an_id as (
        select
            rowid as row_id,
            *,
            coalesce(lower(native_reason) in (select unnest($pending::varchar[])), false) as is_pending,
            coalesce(stream_started and stream_finished is not true, false) and native_reason is null
                and output_units is null and error_code is null and ending_hint is null
                and selected_action is null as is_partial_capture,
            -- A stream that is logged one chunk a row, under the provider's own id.
            coalesce(native_reason, '') = '' and coalesce(error_code, ending_hint, selected_action) is null
                and output_units is null and span is null and coalesce(http_status, 200) < 400
                and regexp_matches(request_id, '^(chatcmpl|cmpl|msg|resp|gen)[-_].{12}') as is_chunk,
            -- Several responses can lie under one request's id.
            coalesce(response_id, min(response_id) over (partition by request_id)) as own_response
        from records
        where not is_copy
            and hash(request_id) in (from repeated_ids)  -- only narrows the search
            and regexp_matches(request_id, '[\pL\pN]')  -- blanked ids such as "..." are none
            and logged_by is distinct from 'fetch_response'  -- by_response joins those
    ),

    -- A count that one log leaves out is no difference.
    sized as (
        select
            *,
            (timestamp, coalesce(fallback_attempt, 0), coalesce(choice, 0), own_response, if(is_pending, 'pending', nullif(native_reason, '')))
                as attempt,
            coalesce(input_units, if(timestamp is null, null, max(input_units) over same)) as input_size,
            coalesce(output_units, if(timestamp is null, null, max(output_units) over same)) as output_size
        from sharing_an_id
        window same as (partition by request_id, timestamp, coalesce(fallback_attempt, 0), coalesce(choice, 0), native_reason)
    ),

    judged as (
        select
            row_id,
            request_id,
            first_value(row_id) over (
                partition by request_id, attempt, input_size, output_size
                -- The copy with the most information stays, whichever file came first.
                order by
                    ending_hint is null, error_code is null, max_output_units is null, selected_action is null,
                    action_scope is null, route_id is null, source_id, position, row_id
            ) as fullest,
            (is_pending and not bool_and(is_pending) over same_id)
                or (is_chunk and row_number() over (
                    partition by request_id, coalesce(choice, 0) order by is_chunk, timestamp, source_id, position, row_id
                ) > 1)
                or (is_partial_capture and not bool_and(is_partial_capture) over same_attempt) as is_piece
        from sized
        window
            same_id as (partition by request_id),
            same_attempt as (partition by request_id, timestamp, coalesce(fallback_attempt, 0), coalesce(choice, 0))
    )

    select
        row_id as giver,
        if(is_piece, if(count(kept) over same_id = 1, min(kept) over same_id, null), fullest) as taker,
        0 as distance,
        true as is_same_call
    from (select *, if(is_piece or row_id <> fullest, null, row_id) as kept from judged)
    window same_id as (partition by request_id)
    qualify kept is null
);

-- query: evidence
-- Is any record from a trace, and has any a provider's own id? One row.
select count(span.id) > 0 as has_spans, count(response_id) > 0 as has_responses from records;

-- query: by_response
-- Records that share a provider's own response id, within minutes, are one call, and the fullest is kept.
-- They are separate calls if their choice, attempt, route or prompt size differs. A missing value is no difference.
-- Two programs may name one route differently, so under a long id routes are compared only within a source.
create or replace temp table links as (
    with identified as not materialized (
        select rowid as row_id, * replace (coalesce(response_id, case
            when request_id >= 'c' and regexp_matches(request_id, '^(chatcmpl|cmpl|msg|resp|gen)[-_].{16}') then request_id
        end) as response_id)
        from records
        where not is_copy
    ),

    repeated as (select hash(response_id) from identified where response_id is not null group by all having count(*) > 1),

    sharing_an_id as (
        select
            *,
            native_reason is not null and not list_contains($pending::varchar[], lower(native_reason)) as has_reason,
            -- A span that fetches a background call's response may come much later, and from another service.
            logged_by is not distinct from 'fetch_response' as is_fetch,
            epoch(timestamp) - lag(epoch(timestamp)) over (partition by response_id order by timestamp) > 300
                and not is_fetch as is_later
        from identified
        where cache_hit is not true and hash(response_id) in (from repeated)
            -- A stub, such as "__fake_id__", is no id. \pL{12} would be slow to compile.
            and regexp_matches(regexp_replace(response_id, '\pL', 'a', 'g'), '\pN|a{12}')
    ),

    bursts as (
        select
            *,
            if(timestamp is null, 0, coalesce(sum(is_later::integer) over (partition by response_id order by timestamp), 0))
                as burst,
            -- Some servers draw their ids from a few hundred, so there two different endings are two calls.
            if(length(response_id) < 16 and has_reason, (native_reason, output_units), null) as ending,
            if(is_fetch, null, route_id) as named
        from sharing_an_id
    ),

    filled as (
        select
            * replace (
                coalesce(named, max(named) over same_source, max(named) over same_call) as named,
                coalesce(nullif(input_units, 0), max(input_units) over same_call) as input_units,
                coalesce(ending, max(ending) over same_call) as ending
            ),
            (route_id is not null)::integer + (max_output_units is not null)::integer + (timestamp is not null)::integer
                + (selected_action is not null)::integer + (action_scope is not null)::integer
                + (output_began is not null)::integer as details
        from bursts
        window same_call as (partition by response_id, burst), same_source as (partition by response_id, burst, source_id)
    ),

    routed as (
        select *, if(
            length(response_id) < 24, hash(named), dense_rank() over (partition by response_id, burst, source_id order by named)
        ) as route
        from filled
    )

    select
        row_id as giver,
        first_value(row_id) over (
            partition by response_id, burst, coalesce(choice, 0), coalesce(fallback_attempt, 0), route, input_units, ending
            order by
                not has_reason, coalesce(error_code, nullif(ending_hint, 'tool_call')) is null, reason_rewritten is true,
                output_units desc nulls last, ending_hint is null, details desc, source_id, position, row_id
        ) as taker,
        0 as distance,
        true as is_same_call
    from routed
    qualify giver <> taker
);

-- query: by_span
-- A span may be exported twice, or have a log record beside it.
create or replace temp table links as
select
    rowid as giver,
    first_value(rowid) over (
        partition by span.trace, span.id, coalesce(choice, 0)
        order by coalesce(native_reason, error_code, ending_hint) is null, model_alias is null, source_id, position, rowid
    ) as taker,
    0 as distance,
    true as is_same_call
from records
where span.id is not null and span.trace is not null and not is_copy
qualify giver <> taker;

-- query: by_nesting
-- One call is often traced by several spans, and the one nearest the provider is kept.
create or replace temp table links as (
    with calls as (
        select
            rowid as row_id,
            span.trace as trace,
            span.id as id,
            span.parent as parent,
            span.name as name,
            split_part(span.name, ' ', 1) as tracer,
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

    -- Two tracers of one call begin within moments. Joining on that keeps the work linear in a trace of any size.
    moments as (
        select *, floor(start_ms / 2000)::bigint + later as moment, later from calls, (values (0), (1)) as shifts(later)
        where latency_ms is not null
    ),

    candidates as (
        select outside, inside
        from moments as outside join moments as inside on outside.moment = inside.moment and outside.trace = inside.trace
        where inside.later = 0 and outside.name <> inside.name
        union all
        -- With no span around them, two tracers begin a trace each.
        select outside, inside
        from (from moments where parent is null or parent = '') as outside
        join (from moments where parent is null or parent = '') as inside
            on outside.moment = inside.moment
            and outside.output_units is not distinct from inside.output_units
            and outside.input_units is not distinct from inside.input_units
        where inside.later = 0 and outside.tracer <> inside.tracer and outside.trace <> inside.trace
            -- Equal counts allow a wider margin, which a program's first call needs while it imports its client.
            and greatest(inside.start_ms - outside.start_ms, outside.end_ms - inside.end_ms)
                <= if(inside.input_units > 0 and inside.output_units > 0, 2000, 250)
    ),

    nested as (
        select outside.row_id as outer_row, inside.row_id as inner_row, inside.id as inner_id,
            outside.has_ending and not inside.has_ending as outer_knows_more
        from calls as outside join calls as inside on outside.trace = inside.trace and inside.parent = outside.id
        where outside.id <> inside.id
        union all
        -- They need not be parent and child; parallel calls share a name.
        select outside.row_id, inside.row_id, inside.id, outside.has_ending and not inside.has_ending
        from candidates
        where outside.parent is distinct from inside.id
            and outside.start_ms <= inside.start_ms and outside.end_ms >= inside.end_ms
            and (outside.latency_ms, outside.id) > (inside.latency_ms, inside.id)
            and coalesce(
                contains(outside.model_alias, inside.model_alias) or contains(inside.model_alias, outside.model_alias), true
            )
            and (outside.request_id = inside.request_id or outside.trace <> inside.trace or coalesce(
                outside.output_units = inside.output_units and coalesce(outside.input_units = inside.input_units, true),
                outside.has_ending and (inside.has_ending or outside.tracer <> inside.tracer)
                    and outside.latency_ms - inside.latency_ms <= greatest(100, 0.05 * outside.latency_ms)
            ))
    )

    -- The inner span wins, unless it is a lone leaf that did not record the ending and the outer one did.
    select
        if(outer_wins, inner_row, outer_row) as giver,
        if(outer_wins, outer_row, inner_row) as taker,
        if(is_alone, 0, 1) as distance,
        is_alone as is_same_call
    from (
        select
            *,
            count(distinct inner_id) over (partition by outer_row) = 1 as is_alone,
            outer_knows_more and is_alone and inner_row not in (select outer_row from nested) as outer_wins
        from nested
    )
);
