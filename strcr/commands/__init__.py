"""One module a command, each with `add_arguments(parser)` and `run(arguments)`.

A module imports torch only inside `run`, so that help and mistakes answer at once.
"""
