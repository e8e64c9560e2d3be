-- Text to typed values. A value that does not fit becomes null here and is counted through `misread`.

create or replace temp macro is_blank(x) as
    x is null or lower(trim(x)) in ('', 'null', 'none', 'nan', 'n/a', 'na', '<na>', 'nat', '-', 'undefined', '\n');

create or replace temp macro filled(x) as case when not is_blank(x) then x end;

-- An id of over nine characters is taken as filled, which saves the slow test for a blank.
create or replace temp macro as_id(x) as case when strlen(x) > 9 then x else filled(x) end;

-- `number` is try_cast(x as double). "1.000" is one in English and a thousand in German, so it is refused.
create or replace temp macro from_unusual_count(x, number) as case
    when number between 0 and 2147483647 and number = trunc(number) and not suffix(x, '.000') then number::integer
    when regexp_full_match(trim(x), '\d{1,3}([, ''’\x{a0}\x{202f}]\d{3}){1,2}(\.0+)?')
        then try_cast(regexp_replace(x, '\.0+|\D', '', 'g') as integer)
    when regexp_full_match(trim(x), '\d+,00?') then try_cast(split_part(x, ',', 1) as integer)
end;

-- `rounded` is try_cast(x as integer), which would take 2.6 for 3. Each digit makes a number at least eight times
-- larger, so text with a fraction is too long for its value: a quick test that nothing was rounded.
create or replace temp macro as_count(x, rounded) as case
    when x is null then null
    when (rounded::bigint + 1) >> (3 * strlen(x) - 3) > 0 then rounded
    else from_unusual_count(x, try_cast(x as double))
end;

create or replace temp macro as_duration(x, number) as case
    when x is null then null
    when number between 0 and 1e12 then number
    when regexp_full_match(x, '[1-9]\d{0,2}(,\d{3})+(\.\d+)?') then try_cast(replace(x, ',', '') as double)
    when regexp_full_match(x, '\d+,\d+') then try_cast(replace(x, ',', '.') as double)
end;

create or replace temp macro as_flag(x) as case
    when x is not null then coalesce(try_cast(x as boolean), case trim(lower(x))
        when 'true' then true when '1.0' then true when 'false' then false when '0.0' then false
    end)
end;

-- Logs are never this old or this new: such a value is a misreading, like 1-2-26 as the year 1.
create or replace temp macro plausible(moment) as
    case when moment between timestamptz '1980-01-01 00:00Z' and timestamptz '2200-01-01 00:00Z' then moment end;

-- Seconds to nanoseconds since 1970: among plausible times, the size tells the unit.
create or replace temp macro from_epoch(x, number) as make_timestamptz(case
    when number between 3e8 and 8e9 then round(number * 1e6)::bigint
    when number between 3e11 and 8e12 then round(number * 1e3)::bigint
    when number between 3e14 and 8e15 then round(number)::bigint
    when number between 3e17 and 8e18 then coalesce(try_cast(x as bigint) // 1000, (number / 1e3)::bigint)
end);

-- A zone's abbreviation as an offset. One with several meanings (BST, CST, IST) is spoiled, and so counted as misread.
create or replace temp macro zone_offset(name) as coalesce(map {
    'GMT': '+0000', 'WET': '+0000', 'WEST': '+0100', 'CET': '+0100', 'CEST': '+0200', 'EET': '+0200', 'EEST': '+0300',
    'EST': '-0500', 'EDT': '-0400', 'CDT': '-0500', 'MST': '-0700', 'MDT': '-0600', 'PST': '-0800', 'PDT': '-0700',
    'SGT': '+0800', 'HKT': '+0800', 'JST': '+0900', 'KST': '+0900', 'AEST': '+1000', 'AEDT': '+1100',
    'NZST': '+1200', 'NZDT': '+1300'
}[name], '?');

create or replace temp macro with_offset(x) as if(
    regexp_matches(x, ':\d\d([.,]\d+)? [A-Z]{2,3}T$') and not regexp_matches(x, '[+-]\d\d:\d\d [A-Z]+$'),
    regexp_replace(x, '[A-Z]+$', '') || zone_offset(regexp_extract(x, '[A-Z]+$')),
    x
);

-- Unambiguous spellings only: 01/02/2026 needs the `time_format` setting.
create or replace temp macro from_unusual_time(x) as plausible(coalesce(
    try_cast(
        with_offset(upper(trim(x))).replace(',', '.').regexp_replace('(:\d\d):60', '\1:59')
            .regexp_replace(' ?([+-]\d\d:?\d\d)( [A-Z]+)?$', '\1').regexp_replace('( \d\d?:\d\d)([Z+-])', '\1:00\2')
            .regexp_replace('(T\d\d:\d\d)([Z+-])', '\1:00\2')
        as timestamptz
    ),
    try_strptime(trim(x).regexp_replace(' (GMT|UTC)$', ' +0000'), [
        '%a, %d %b %Y %H:%M:%S %z', '%d/%b/%Y:%H:%M:%S %z', '%Y%m%dT%H%M%S%z'
    ]),
    try_strptime(trim(x), [
        '%Y%m%d', '%Y%m%d%H%M%S', '%Y-%m-%d %I:%M:%S %p', '%d.%m.%Y %H:%M:%S', '%d.%m.%Y %H:%M',
        '%d %b %Y %H:%M:%S', '%d-%b-%Y %H:%M:%S', '%b %d, %Y %H:%M:%S', '%b %d, %Y, %I:%M:%S %p',
        '%b %d, %Y @ %H:%M:%S.%g', '%a %b %d %H:%M:%S %Y'
    ])::timestamptz
));

create or replace temp macro first_try_at_time(x) as case
    when x is null then null
    when getvariable('time_format') is not null and try_strptime(x, getvariable('time_pattern')) is not null
        then try_strptime(x, getvariable('time_pattern'))::timestamptz
    when suffix(x, 'Z') then try_cast(x as timestamptz)
    when suffix(x, 'T') then null  -- the engine takes BST for Bangladesh
    when contains(x, '-') or contains(x, '/') then try_cast(x as timestamptz)
    else from_epoch(x, try_cast(x as double))
end;

create or replace temp macro as_time(x, first_try) as
    case when x is not null then coalesce(plausible(first_try), from_unusual_time(x)) end;

create or replace temp macro usual_time(x) as plausible(first_try_at_time(x));

create or replace temp macro elapsed_ms(started, ended) as
    case when ended is not null then
        (nullif(greatest(epoch_us(usual_time(ended)) - epoch_us(usual_time(started)), -1), -1) / 1e3)::varchar
    end;

-- Loggers write 0, -1, infinity or the zero time for "not set".
create or replace temp macro misread_bit(x, typed, bit) as case
    when x is null or typed is not null then 0
    when is_blank(x) or regexp_full_match(x, '0|0\.0|-1|\+?[Ii]nf(inity)?|(0001-01-01|1970-01-01|1969-12-31).*') then 0
    else 1 << bit
end;

create or replace temp macro misread_fields() as [
    'timestamp', 'http_status', 'stream_started', 'bytes_emitted', 'schema_valid', 'fallback_attempt', 'latency_ms',
    'input_units', 'output_units', 'max_output_units', 'reasoning_units', 'stream_finished', 'cache_hit', 'choice',
    'cost_usd'
];

-- A reason is a word. Anything the size of a sentence may be a reply, so only its length is kept.
create or replace temp macro as_reason(x) as case
    when starts_with(x, '{') then left(coalesce(
        try(x ->> 'raw'), try(x ->> 'type'), try(x ->> 'reason'), try(x ->> 'unified'), '(an object)'
    ), 100)
    when strlen(x) > 120 then '(text of ' || length(x) || ' characters)'
    else x
end;

create or replace temp macro as_word(x) as case
    when x >= 'A' and x < '{' and strlen(x) <= 120 and not suffix(x, ' ') then x  -- the usual case, and trim is slow
    else nullif(trim(as_reason(x)), '')
end;

create or replace temp macro means_no_error(x) as
    is_blank(x) or regexp_full_match(lower(trim(x)), '(0|2\d\d)(\.0)?|false|ok|success|\[\]');

-- An error's message is not kept either, since it often quotes the prompt.
create or replace temp macro as_error_code(x) as case
    when x is null then null
    when means_no_error(x) then null
    when regexp_full_match(trim(x), '[\w.:/-]{1,80}') then regexp_replace(trim(x), '^(\d+)\.0$', '\1')
    else 'error'
end;

-- An `error` key holds an object, a message or a flag.
create or replace temp macro error_part(e, part) as case when starts_with(e, '{') then nullif(try(e ->> part), '') end;

create or replace temp macro is_error(e) as case
    when e is null then false
    when starts_with(e, '{') then regexp_matches(e, ':\s*("[^"]|[1-9]|true)')
    else not means_no_error(e)
end;

create or replace temp macro error_status(e) as case when e is not null then
    nullif(regexp_extract(coalesce(error_part(e, 'status_code'), error_part(e, 'code')), '^[45]\d\d$'), '')
end;

create or replace temp macro error_name(e) as case when e is not null then coalesce(
    error_part(e, '$.innererror.code'),
    error_part(e, '$.error.type'),
    nullif(regexp_replace(error_part(e, 'code'), '^\d+$', ''), ''),
    error_part(e, 'status'),
    error_part(e, 'type')
) end;

-- Where the native reason is kept, the gateway's own translation of it is still evidence.
create or replace temp macro gateway_hint(native, translated) as case
    when native is null or translated is null or native = translated or is_blank(native) then null
    when translated = 'length' then 'limit'
    when translated = 'content_filter' then 'restricted'
    when translated = 'error' then 'errored'
    when translated = 'tool_calls' then 'tool_call'
end;

-- JSON that was saved as text, once or twice; null for ordinary text.
create or replace temp macro json_in(x) as case
    when regexp_matches(x, '^\s*[{\[]') then x
    when starts_with(x, '"{') or starts_with(x, '"[') then try(x ->> '$')
end;

-- The sum of token counts. A first term that is no number passes through, to be counted as misread.
create or replace temp macro plus(x, y) as case
    when y is null or y = '0' then coalesce(x, y)
    when x is null then y
    else coalesce((try_cast(x as double) + try_cast(y as double))::varchar, x)
end;

create or replace temp macro as_labels(x) as
    case when starts_with(x, '{') then try_cast(try_cast(x as json) as map(varchar, varchar)) end;

-- A label that was read unasked is a name, and never an object or a sentence.
create or replace temp macro as_label(x) as
    case when strlen(x) <= 120 and not starts_with(x, '{') and not starts_with(x, '[') then filled(x) end;

create or replace temp macro with_label(labels, name, value) as case
    when value is null then labels
    when labels is null then map([name], [value])
    else map_concat(labels, map([name], [value]))
end;

-- A user's id is kept only as a hash. One that is already such a hash, as in an export of `records`, stays as it is.
create or replace temp macro as_user_key(key, id) as case
    when regexp_full_match(key, '[0-9a-f]{16}') then key
    else left(sha256(as_id(coalesce(key, id))), 16)
end;

create or replace temp macro as_cost(x) as case when x is not null then
    list_filter(
        [coalesce(
            try_cast(coalesce(if(starts_with(x, '{'), try(x ->> 'total'), null), ltrim(x, '$')) as double),
            as_duration(ltrim(x, '$'), null)  -- a cost written with a comma
        )],
        lambda cost: cost between 0 and 1e9
    )[1]
end;
