"""Many calibrations: the schemes, the runner and the store of results."""
