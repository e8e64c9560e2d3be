-- A row's labels and its user, less what is private. They use casts.sql.

create or replace temp macro logged_labels(x) as
    case when starts_with(x, '{') then map_entries(try_cast(try_cast(x as json) as map(varchar, varchar))) end;

create or replace temp macro names_a_user(key) as
    regexp_full_match(key, '(?i)((end|client|customer|requester)[_. -]?)?(user([_. -]?(id|name|e-?mail))?|e-?mail([_. -]?address)?)');

create or replace temp macro is_address(x) as regexp_matches(x, getvariable('address'));

-- By its name or its value: what a person or a model wrote, who they are, or a secret. See audit/core/privacy.py.
create or replace temp macro is_private(key, value) as names_a_user(key) or is_address(value)
    or not regexp_full_match(key, '[\pL\pN_.:/$@-]+( [\pL\pN_.:/-]+){0,2}')
    or regexp_matches(lower(regexp_replace(key, '([a-z])([A-Z])', '\1_\2', 'g')), getvariable('private_key'))
    or regexp_matches(value, getvariable('secret')) or regexp_matches(value, '(\S+\s+){4}\S');

-- A label that was read unasked is a name.
create or replace temp macro as_label(x) as
    case when not is_blank(x) then [nullif(name, '(long text)') for name in [as_name(x)]][1] end;

-- A row's own labels, less the private ones. A label whose value is an object is dropped.
create or replace temp macro as_labels(entries) as case when entries is not null then map_from_entries([
    {key: entry.key, value: trim(without_query(entry.value))}
    for entry in entries
    if strlen(entry.value) <= 200 and not is_object(entry.value) and not is_private(entry.key, without_query(entry.value))
]) end;

create or replace temp macro user_in(entries) as case when entries is not null then coalesce(
    [entry.value for entry in entries if names_a_user(entry.key)][1],
    [entry.value for entry in entries if is_address(entry.value) and not contains(entry.value, ' ')][1]
) end;

-- Those of a list of entries that have a value, or null if none has.
create or replace temp macro given_labels(entries, is_any) as
    case when is_any then map_from_entries(list_filter(entries, lambda entry: entry.value is not null)) end;

create or replace temp macro with_labels(labels, more) as case
    when more is null then labels
    when labels is null then more
    else map_concat(labels, more)
end;
