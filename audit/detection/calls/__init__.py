"""Which calls? Arrays in order of time, and the slices that they fall into."""
