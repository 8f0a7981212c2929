"""The time step, its control, schedules and progress."""
