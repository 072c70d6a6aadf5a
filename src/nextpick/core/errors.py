"""The one exception that users are meant to see."""

from nextpick.core.redaction import redacted


class NextpickError(ValueError):
    """A problem that the user can fix. Its message names the cause and is shown without a traceback."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


class NoRowsError(NextpickError):
    """Every row of a table was left out, each for a reason that would be no error among other rows."""


def first_problem(error: BaseException | None) -> NextpickError | None:
    """The outermost NextpickError among `error` and its causes. Kedro wraps those that datasets raise."""
    if error is None or isinstance(error, NextpickError):
        return error
    return first_problem(error.__cause__)
