-- Forget the records from before $before. Untimed ones stay.
delete from records where timestamp < $before
