"""Ready-made cases; `vlasiator-py run NAME` finds them by name."""
