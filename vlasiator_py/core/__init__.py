"""Constants, errors, timers, threads and compilation: what every other folder builds on."""
