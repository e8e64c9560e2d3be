-- One row per kind that has records in scope.
select kind, count(*) as records from scoped group by kind
