"""Partition, ghost exchange and migration: the only code that calls MPI."""
