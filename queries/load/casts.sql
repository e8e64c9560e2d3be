-- Text to typed values: as_KIND for each kind of field. A value that does not fit becomes null, and is counted.
-- A macro repeats its argument at every use, so some kinds take the result of try_KIND, worked out a step earlier.

create or replace temp macro is_blank(x) as
    x is null or lower(trim(x)) in ('', 'null', 'none', 'nan', 'n/a', 'na', '<na>', 'nat', '-', 'undefined', '\n', '{}', '[]');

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

create or replace temp macro try_count(x) as try_cast(x as integer);

-- `rounded` would take 2.6 for 3. Each digit makes a number at least eight times
-- larger, so text with a fraction is too long for its value: a quick test that nothing was rounded.
create or replace temp macro as_count(x, rounded) as case
    when x is null then null
    when (rounded::bigint + 1) >> (3 * strlen(x) - 3) > 0 then rounded
    else from_unusual_count(x, try_cast(x as double))
end;

create or replace temp macro try_cap(x) as try_count(x);

create or replace temp macro as_cap(x, rounded) as nullif(as_count(x, rounded), 0);

create or replace temp macro try_status(x) as try_cast(x as double);

create or replace temp macro as_status(x, number) as case when number between 100 and 599 then number::smallint end;

create or replace temp macro try_duration(x) as try_cast(x as double);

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

-- Jackson's [2026,9,21,14,13,20], and the {"seconds": ...} of Java and protobuf.
create or replace temp macro from_time_parts(x) as case
    when starts_with(x, '[') then try(make_timestamp(
        (x ->> 0)::bigint, (x ->> 1)::bigint, (x ->> 2)::bigint, (x ->> 3)::bigint, (x ->> 4)::bigint,
        coalesce((x ->> 5)::double, 0)
    ))::timestamptz
    when starts_with(x, '{') then try(to_timestamp(coalesce(x ->> 'epochSecond', x ->> 'seconds')::double))
end;

-- Excel's days since 1900. Without a fraction, or outside 2020 to 2050, the number is more likely a duration.
create or replace temp macro from_excel(x) as case when regexp_full_match(x, '(4[4-9]|5[0-4])\d{3}\.\d{3,}') then
    (timestamp '1899-12-30' + to_seconds(round(x::double * 86400)))::timestamptz
end;

create or replace temp macro fits_time_format(x) as
    getvariable('time_format') is not null and try_strptime(x, getvariable('time_pattern')) is not null;

-- Which comes first in a date with slashes? 9/21/2026 and 21/9/2026 show it, as does JavaScript's American form, with
-- a comma and a PM. The result is a bit, from which account.sql reads all of a file's dates one way.
create or replace temp macro date_order(x) as case
    when strpos(x, '/') not in (2, 3) then 0
    when regexp_matches(x, '^\d\d?/(1[3-9]|[23]\d)/\d{4}|^[\d/]+, [\d:]+\W[AP]M$') then 1::bigint << 60
    when regexp_matches(x, '^(1[3-9]|[23]\d)/\d\d?/\d{4}') then 1::bigint << 61
    when regexp_matches(x, '^\d\d?/\d\d?/\d{4}') and not fits_time_format(x) then 1::bigint << 62
    else 0
end;

-- The month is taken to come first, unless it cannot.
create or replace temp macro with_year_first(x) as x
    .regexp_replace('^(1[3-9]|[23]\d)/(\d\d?)/(\d{4}),?', '\3-\2-\1').regexp_replace('^(\d\d?)/(\d\d?)/(\d{4}),?', '\3-\1-\2');

-- Java and JavaScript add a zone's name after its offset, put the zone before the year, and use a narrow space.
create or replace temp macro tidied_time(x) as trim(x).replace(chr(8239), ' ')
    .regexp_replace(' ?(\[[\w/+-]+\]|\([^()]*\))$', '').regexp_replace(' GMT([+-]\d{4})$', ' \1')
    .regexp_replace('^\w{3} (\w{3} \d\d?) ([\d:]{8}) ([A-Z]{3,4}) (\d{4})$', 'Mon \1 \4 \2 \3');

create or replace temp macro from_unusual_time(x) as coalesce(
    from_time_parts(x),
    from_excel(x),
    try_cast(
        with_offset(upper(x)).replace(',', '.').regexp_replace('(:\d\d):60', '\1:59')
            .regexp_replace(' ?([+-]\d\d:?\d\d)( [A-Z]+)?$', '\1').regexp_replace('( \d\d?:\d\d)([Z+-])', '\1:00\2')
            .regexp_replace('(T\d\d:\d\d)([Z+-])', '\1:00\2')
        as timestamptz
    ),
    try_strptime(with_offset(x.regexp_replace(' (GMT|UTC)$', ' +0000')), [
        '%a %b %d %Y %H:%M:%S %z',
        '%a, %d %b %Y %H:%M:%S %z', '%d/%b/%Y:%H:%M:%S %z', '%Y%m%dT%H%M%S%z'
    ]),
    try_strptime(x, [
        '%Y%m%d', '%Y%m%d%H%M%S', '%Y-%m-%d %I:%M:%S %p', '%d.%m.%Y %H:%M:%S', '%d.%m.%Y %H:%M',
        '%d %b %Y %H:%M:%S', '%d-%b-%Y %H:%M:%S', '%b %d, %Y %H:%M:%S', '%b %d, %Y, %I:%M:%S %p',
        '%b %d, %Y @ %H:%M:%S.%g', '%a %b %d %H:%M:%S %Y',
        '%d %b %Y %H:%M', '%d %B %Y %H:%M', '%b %d, %Y %H:%M', '%B %d, %Y %H:%M', '%b %d %Y %H:%M',
        '%b %d, %Y %I:%M %p', '%B %d, %Y %I:%M %p', '%Y-%m-%d %I:%M %p'
    ])::timestamptz
);

create or replace temp macro try_time(x) as case
    when x is null then null
    when fits_time_format(x) then try_strptime(x, getvariable('time_pattern'))::timestamptz
    when suffix(x, 'Z') then try_cast(x as timestamptz)
    when suffix(x, 'T') then null  -- DuckDB takes BST for Bangladesh
    when contains(x, '-') or contains(x, '/') then try_cast(x as timestamptz)
    else from_epoch(x, try_cast(x as double))
end;

create or replace temp macro as_time(x, first_try) as case when x is not null then coalesce(
    plausible(first_try),
    [plausible(moment) for moment in [from_unusual_time(text) for text in [with_year_first(tidied_time(x))]]][1]
) end;

-- Under a vague name such as `time`, a small number is how long the call took. DURATION, in general/fields.py, is the same.
create or replace temp macro unless_duration(x) as
    case when x[5] = '-' or not regexp_full_match(x, '(\d{1,7}|[^2]\d{7}|\d{9})(\.\d+)? ?(ms|s)?') then x end;

create or replace temp macro usual_time(x) as [plausible(moment) for moment in [try_time(x)]][1];

create or replace temp macro elapsed_ms(started, ended) as case when ended is not null then
    [(us / 1e3)::varchar for us in [epoch_us(usual_time(ended)) - epoch_us(usual_time(started))] if us >= 0][1]
end;

-- Loggers write 0, -1, infinity or the zero time for "not set".
create or replace temp macro misread_bit(x, typed, bit) as case
    when x is null or typed is not null then 0
    when is_blank(x) or regexp_full_match(x, '0|0\.0|-1|\+?[Ii]nf(inity)?|(0001-01-01|1970-01-01|1969-12-31).*') then 0
    else 1::bigint << bit
end;

-- Whether text is an object or a list, as JSON or as a program prints one.
create or replace temp macro is_object(x) as regexp_matches(
    x, '^\s*(\{\s*(["''}]|\w+:)|\[\s*[{"'']|[A-Za-z_][\w.]*(\(\s*(\w+=|["''])|\[\w+=)|<.* at 0x|\w+=\S.*\s\w+=)'
);

-- An object's own name or id. The pattern steps over whole members, so it never looks inside a prompt.
create or replace temp macro name_in(x) as nullif(coalesce(
    try(x ->> 'name'), try(x ->> 'id'), try(x ->> 'modelId'),
    regexp_extract(
        x,
        '^\s*[\w.]*[({]?\s*(?:["'']?\w+["'']?\s*[=:]\s*(?:''[^''\\]*''|"[^"\\]*"|[\w.]+),?\s*)*?'
            || '["'']?(?:name|id|model|model_name|model_id|modelId)["'']?\s*[=:]\s*["'']([\w./:@-]+)["'']',
        1
    )
), '');

-- A URL can hold a key in its query, its fragment or its password.
create or replace temp macro without_query(x) as
    regexp_replace(regexp_replace(x, '(?s)^(\S*?)[?#&]\S*=.*', '\1'), '^(\w+://)[^/\s]*@', '\1');

create or replace temp macro short_scalar(x) as case
    when is_object(x) then null
    when strlen(x) > 200 then '(long text)'
    else nullif(trim(x), '')
end;

-- A name is a short scalar. Nearly every name passes one of the two quick tests, and is spared the slow patterns.
create or replace temp macro as_name(x) as case
    when x is null then null
    when strlen(x) between 1 and 200 and url_encode(x) = x then x
    when strlen(x) <= 200 and regexp_full_match(x, '[\w/.:-]+( [\w/.:-]+)*') then x
    else [short_scalar(name) for name in [if(is_object(x), name_in(x), without_query(x))]][1]
end;

-- A reason is a word or a few. A sentence may quote a prompt, so at most its opening "error" is kept.
-- Each letter first becomes "a", since a pattern that repeats \pL is slow to compile.
create or replace temp macro as_short_reason(x) as case
    when strlen(x) <= 120 and not regexp_matches(regexp_replace(x, '\pL', 'a', 'g'), '^\s*[^<\[(\s].*:\s+\S|(a[^\s,]*\s+){4}\S|^\s*\{') then x
    when regexp_matches(x, '(?i)^\s*error\b') then 'error'
    when strlen(x) > 120 then '(text of ' || length(x) || ' characters)'
    when x is not null then '(a sentence)'
end;

create or replace temp macro as_reason(x) as case
    when x is null or x in ('{}', '[]') then null
    when x < '{' and strlen(x) <= 120 and not contains(x, ' ') then x
    else [as_short_reason(word) for word in [if(starts_with(x, '{'), coalesce(
        try(x ->> 'raw'), try(x ->> 'type'), try(x ->> 'reason'), try(x ->> 'unified'), try(x ->> 'value'),
        try(x ->> 'Value'), '(an object)'
    ), x)]][1]
end;

create or replace temp macro as_word(x) as case
    when x >= 'A' and x < '{' and strlen(x) <= 120 and not contains(x, ' ') then x  -- the usual case, and trim is slow
    else nullif(trim(as_reason(x)), '')
end;

create or replace temp macro as_hint(x) as case when x is not null then
    nullif(regexp_extract(lower(trim(x)), '^(tool_call|restricted|limit|errored)$'), '')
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
    when translated in ('content_filter', 'content-filter') then 'restricted'
    when translated = 'error' then 'errored'
    when translated in ('tool_calls', 'tool-calls') then 'tool_call'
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

create or replace temp macro as_score(x) as case when x is not null then
    case lower(trim(x)) when 'true' then 1 when 'false' then 0 else [n for n in [try_cast(x as double)] if isfinite(n)][1] end
end;

-- Up to 1 is a chance, and above is one in N. Three digits keep the kinds of record few.
create or replace temp macro as_weight(x) as case when x is not null then [
    printf('%.3g', greatest(rate, 1 / rate))::double for rate in [try_cast(x as double)] if rate between 1e-6 and 1e6
][1] end;
