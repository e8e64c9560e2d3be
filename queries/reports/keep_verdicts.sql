-- A rule's SELECT follows this. It gives `row_id`, `broken` and `wasted_units` for each record that it concerns.
insert into verdicts select $rule, row_id, broken, wasted_units from
