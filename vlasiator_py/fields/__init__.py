"""Prescribed fields and the hybrid field solver."""
