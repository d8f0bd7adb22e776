class JumarError(Exception):
    """A problem that the user can act on. The command line prints it as one line."""

    exit_code = 1


class BadInput(JumarError, ValueError):
    exit_code = 2


class BudgetSpent(JumarError):
    exit_code = 3


class InvalidEvidence(JumarError):
    exit_code = 4
