"""Reading a run, derived variables, plots and comparison."""
