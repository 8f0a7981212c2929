"""`python -m vlasiator_py` is the `vlasiator-py` command."""

from vlasiator_py.cli.main import main

main()
