"""Measuring speed and memory on the two benchmark cases, alone or against a Vlasiator binary."""
