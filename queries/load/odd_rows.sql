-- The tests by which the flat reader leaves a row to the general one. They use casts.sql.

create or replace temp macro has_bracket(x) as contains(x, '{') or contains(x, '(') or contains(x, '[');

-- Whether the general reader would look for a call inside this value: it is an object, or text that opens like one.
create or replace temp macro may_hold_a_call(x) as case
    when has_bracket(x) and strlen(x) >= 8
        then regexp_matches(x, '^\s*("?[\[{(]|[A-Za-z_][\w.]*\(|\w+=|:|(data|event|id|retry):)')
            and regexp_matches(x, '["'']\s*:|\w=|\w: ')
    else false
end;

-- The same for a log's own message, in which a call or a reason may follow other text.
create or replace temp macro line_may_hold_a_call(x) as
    coalesce(regexp_matches(x, '(?is)[{(].*(["'']\s*:|\w=)|reasons?\W|\bfinish\b'), false)
        or coalesce(regexp_matches(x, getvariable('limit_error')), false);

-- The keys and types of JSON text, less the members that a patch of nulls removes. Null if it is no JSON.
create or replace temp macro structure_of(x, patch) as
    try(json_structure(if(patch = '{}' or not starts_with(x, '{'), x::json, json_merge_patch(x, patch))))::varchar;
