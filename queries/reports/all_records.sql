-- The candidates for `audit records`: everything in scope.
create or replace temp view candidates as from exportable where in_scope
