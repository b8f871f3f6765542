"""The public functions and their results: a module for each command, imported when it is first used."""
