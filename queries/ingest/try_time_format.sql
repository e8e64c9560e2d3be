-- Fails if $time_format is no strptime format.
select try_strptime('', $time_format)
