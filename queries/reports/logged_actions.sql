-- One row per action name that the logs use.
select distinct selected_action from records where selected_action is not null order by all
