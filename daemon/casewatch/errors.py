"""Failures that get one clear line instead of a traceback."""


class CasewatchError(Exception):
    """The surroundings are at fault: a broker, a disk, a stored record. Exit status 1."""

    exit_status = 1


class InputError(CasewatchError):
    """The user's command, settings or file is at fault. Exit status 2."""

    exit_status = 2
