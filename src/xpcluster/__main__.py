"""`python -m xpcluster`, for where the command is not on the path."""

from xpcluster.cli import main

main()
