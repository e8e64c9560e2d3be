-- The entries of a HAR capture, from a browser or a proxy. Most are no model calls.
--
-- signs: startedDateTime+request.url+response
-- body: response.content.text
-- holds: _webSocketMessages
-- reads timestamp: startedDateTime
-- reads latency_ms: time
-- reads model_alias: request.postData.text.model
-- reads max_output_units: request.postData.text.{cap}
-- reads http_status: response.status
-- uses method: request.method
-- uses url: request.url
select * replace (
    coalesce(body.model, model_alias) as model_alias,
    -- A browser gives the status 0 to a request that got no response.
    if(http_status = '0', 'errored', null) as ending_hint,
    body.choices[1].reason is not null or body.is_stream is true or (upper(method) = 'POST' and (
        regexp_matches(url, '(?i)(/completions|generateContent|/converse(-stream)?)(\?|$)')
        or (model_alias is not null and regexp_matches(url, '/(messages|responses|chat|generate)(\?|$)'))
    )) is true as is_call
)
from raw
