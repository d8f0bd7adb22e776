"""Parsing of what users write: unknown keys are errors, and each error is one line."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from jumar.core.errors import BadInput


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def first_problem(error: ValidationError) -> ErrorDetails:
    """A misspelt key also shows as a missing one, and the spelling is the cause."""
    return min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")


@contextmanager
def explained(where: object) -> Iterator[None]:
    """Turn a failure to read or parse into a BadInput that starts with `where`."""
    try:
        yield
    except ValidationError as error:
        first = first_problem(error)
        key = ".".join(map(str, first["loc"]))
        cause = f"unknown key {key!r}" if first["type"] == "extra_forbidden" else f"{key}: {first['msg']}".lstrip(": ")
        raise BadInput(f"{where}: {cause}") from error
    except UnicodeError as error:
        raise BadInput(f"{where}: not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise BadInput(f"{where}: {error.strerror or error}") from error
    except RecursionError as error:
        raise BadInput(f"{where}: nested too deeply") from error
    except ValueError as error:
        raise BadInput(f"{where}: {error}") from error
