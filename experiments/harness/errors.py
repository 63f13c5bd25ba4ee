"""Failures that a command reports in a line or two, without a traceback."""


class UserError(Exception):
    """Bad input, or a run folder that cannot be used. The message names the cause and the fix."""

    exit_status = 2


class TrainingDivergedError(UserError):
    exit_status = 1


class JobsFailedError(UserError):
    exit_status = 1
