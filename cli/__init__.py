"""The command line, with a file for each command.

A command imports its work only when it runs, to keep --help quick.
"""
