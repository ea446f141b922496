"""The command line: the `webweft` script, and one file for each command."""
