-- A record takes what it lacks from the records that are linked to it.
--
-- `links` has a `taker`, a `giver`, their `distance`, and whether they are records of the same call. The rules of
-- copies.sql make it too. audit/store/context.py writes lists of columns into the braces.

-- query: ancestors
-- Link each traced call to the other records of its span, to each span above it, and last to its trace's root.
create or replace temp table links as
with recursive spans as materialized (
    select rowid as row_id, span.trace as trace, span.id as id, nullif(span.parent, '') as parent, is_call is not false as is_call
    from records
    where span.id is not null and trim(span.trace, '0') <> ''
),

parents as materialized (select trace, id, min(parent) as parent, bool_or(is_call) as is_call from spans group by all),

lineage as (
    select trace, id, id as ancestor, 0 as distance from parents where is_call
    union all
    select lineage.trace, lineage.id, parents.parent, distance + 1
    from lineage join parents on parents.trace = lineage.trace and parents.id = ancestor
    where parents.parent is not null and distance < 50  -- a damaged trace may have a cycle
),

-- A span between a call and the root may not have been exported.
roots as (select trace, min(id) as root from parents where parent is null and not is_call group by trace having count(*) = 1),

above as (
    from lineage
    union all
    select trace, id, root, 100 from parents join roots using (trace) where is_call and parent is distinct from root
)

select taker.row_id as taker, giver.row_id as giver, distance, false as is_same_call
from above
join spans as taker using (trace, id)
join spans as giver on giver.trace = above.trace and giver.id = ancestor
where taker.is_call and taker.row_id <> giver.row_id;

-- query: offers
-- The links between records that differ. `place` breaks ties by content, so that the order of files plays no part.
create or replace temp table offers as
with prints as materialized (
    select rowid as row_id, hash({filled}) as print from records where rowid in (select taker from links union all select giver from links)
)

select links.*, (distance::ubigint << 56) + (theirs.print >> 8) as place
from links join prints as mine on mine.row_id = taker join prints as theirs on theirs.row_id = giver
where mine.print <> theirs.print;

-- query: gifts
-- One row per taker that gains something, with all its values as they are to be. Of routes, the lowest rank wins. The
-- path of a provider's API names no feature, so it comes last.
create or replace temp macro rank_of(route, rank) as
    coalesce(rank, if(regexp_matches(route, '(chat/completions|v1/(completions|messages|responses))$'), 3, 1));

create or replace temp table gifts as
with offered as materialized (
    select taker, distance, is_same_call, place, {filled} from offers join records on records.rowid = giver
),

given as (
    select
        taker,
        {nearest},
        {of_copies},
        min(timestamp) filter (where is_same_call) as began,
        arg_min(route_id, (rank_of(route_id, route_rank)::hugeint << 64) + place) as route_id,
        min(rank_of(route_id, route_rank)) filter (where route_id is not null) as route_rank,
        arg_min(sample_weight, place) as sample_weight,
        min(coalesce(sample_weight, 1)) filter (where is_same_call) as weight_of_copies,
        arg_min(model_alias, place) filter (where distance = 0) as model_alias,
        -- Further up, a cap belongs to another call, such as that of the agent whose tool made this one.
        arg_min(max_output_units, place) filter (where distance <= 1) as max_output_units,
        arg_min(distance, place) filter (where max_output_units is not null) as distance_of_cap,
        arg_min(nullif(input_units, 0), place) filter (where is_same_call) as input_units,
        arg_min(nullif(output_units, 0), place) filter (where is_same_call) as output_units,
        arg_min(nullif(reasoning_units, 0), place) filter (where is_same_call) as reasoning_units
    from offered
    group by taker
),

given_labels as (
    select taker, map_from_entries(list((key, value) order by key)) as labels
    from (
        select taker, entry.key as key, arg_min(entry.value, place) as value
        from (select taker, place, unnest(map_entries(labels)) as entry from offered)
        group by all
    )
    group by taker
),

filled as (
    select
        taker,
        {coalesced},
        -- A background call's response is fetched long after it began.
        if(mine.timestamp is null or mine.logged_by = 'fetch_response', least(mine.timestamp, began), mine.timestamp) as timestamp,
        (mine.route_id is null or given.route_rank < rank_of(mine.route_id, mine.route_rank)) and given.route_id is not null as is_renamed,
        if(is_renamed, given.route_id, mine.route_id) as route_id,
        if(is_renamed, nullif(given.route_rank, rank_of(given.route_id, null)), mine.route_rank)::tinyint as route_rank,
        case
            when mine.labels is null then given_labels.labels
            when given_labels.labels is null or list_has_all(map_keys(mine.labels), map_keys(given_labels.labels)) then mine.labels
            else map_concat(given_labels.labels, mine.labels)
        end as labels,
        -- A call that a complete log holds too stands for itself alone.
        case
            when weight_of_copies is null then coalesce(mine.sample_weight, given.sample_weight)
            when mine.sample_weight is not null then least(mine.sample_weight, weight_of_copies)
        end as sample_weight,
        coalesce(mine.model_alias, given.model_alias) as model_alias,
        coalesce(
            mine.max_output_units,
            if(distance_of_cap > 0 and mine.output_units > 1.02 * given.max_output_units + 2, null, given.max_output_units)
        ) as max_output_units,
        coalesce(mine.input_units, given.input_units) as input_units,
        -- One usage figure cannot be shared out among several choices.
        several.request_id is not null as has_choices,
        coalesce(mine.output_units, if(has_choices, null, given.output_units)) as output_units,
        coalesce(mine.reasoning_units, if(has_choices, null, given.reasoning_units)) as reasoning_units,
        struct_pack({logged}) as before,
        if($can_be_undone, coalesce(mine.own, to_json(before)::varchar), null) as own
    from given
    join records as mine on mine.rowid = taker
    left join given_labels using (taker)
    left join (select distinct request_id from records where choice > 0) as several on several.request_id = mine.request_id
),

-- Records of one kind that gain the same values still classify alike.
kinded as (
    select *, if(
        (route_id, provider_family, model_alias, sample_weight, sign(output_units)) is not distinct from
            (before.route_id, before.provider_family, before.model_alias, before.sample_weight, sign(before.output_units)),
        before.kind,
        hash(before.kind, route_id, provider_family, model_alias, sample_weight, sign(output_units))
    ) as kind
    from filled
)

select taker, {names}, own from kinded where struct_pack({named}) is distinct from before;

-- query: gains
-- Which columns change? One row.
select {gains} from gifts join records on records.rowid = taker;

-- query: take
-- Bring the takers into line with `gifts`.
update main.records set {taken} from gifts where records.rowid = taker;

-- query: give_back
-- Undo every taking.
update records set {taken}, own = null
from (select rowid as row_id, unnest(from_json(own, $types)) from records where own is not null) as gifts
where records.rowid = row_id;

-- query: refilled
-- One row if any stored record in `touched` now has other values.
select 1
from (select rowid as row_id, hash({names}, own) as print from touched where round > 0) as now
join (select rowid as row_id, hash({names}, own) as print from records where rowid in (select rowid from touched)) as stored
    using (row_id)
where now.print <> stored.print
limit 1;

-- query: keep
-- Bring the added records into line with `touched`.
update records set {taken} from touched as gifts where records.rowid = gifts.rowid and gifts.round = 0 and gifts.own is not null;
