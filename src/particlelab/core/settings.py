"""The base class of all validated settings."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from particlelab.core.errors import InputError, create_unknown_name_error


class Settings(BaseModel):
    """Typed, immutable settings that reject unknown keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, values: Any) -> Any:
        for name in values if isinstance(values, dict) else ():
            if name not in cls.model_fields:
                raise create_unknown_name_error("parameter", str(name), cls.model_fields)
        return values

    @classmethod
    def parse_values(cls, values: Any, source_name: str) -> Self:
        """Validate `values`. An `InputError` has a line for each error, after `source_name`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            lines = []
            for details in error.errors():
                key = ".".join(map(str, details["loc"]))
                message = details["msg"].removeprefix("Value error, ")
                lines.append(": ".join(filter(None, [source_name, key, message])))
            raise InputError("\n".join(lines)) from None
