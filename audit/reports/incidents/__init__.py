"""What would a person call one problem?

`traffic` holds a route's answers. `rises`, `rollouts` and `lowered_caps` propose `episodes`; `confinement` keeps one
for each problem, in its narrowest slice; `measure` adds its `causes`, `impact`, `severity` and `fixes`; `telling`
puts it in words.
"""
