-- When was the newest record logged? One row; null if none has a time.
select max(last_seen) as newest from tally_hours
