"""What would a person call one problem?

`traffic` holds a route's answers. `rises` and `lowered_caps` propose `episodes`; `confinement` keeps one for each
problem, in its narrowest slice; `measure` gives it a cause, a size and a severity; `telling` puts it in words.
"""
