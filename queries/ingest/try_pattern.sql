-- Fails if $pattern is no regular expression.
select regexp_matches('', $pattern)
