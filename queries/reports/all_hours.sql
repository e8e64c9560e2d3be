-- One row per hour that has records in scope.
select epoch_us(timestamp) // 3600000000 as hour, count(*) as records from scoped group by hour order by hour
