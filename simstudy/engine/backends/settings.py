"""The settings of the cluster backends. Those that are not ours go to dask-jobqueue."""

import inspect
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from simstudy.core.errors import Problems, unknown
from simstudy.study.schema import Names, Seconds, word_mistake


def _address(text: str) -> str:
    match = re.fullmatch(r"(?:(?:tcp|tls|ws|wss)://)?[^\s/]+:(\d{1,5})/?", text)
    if not match or int(match[1]) > 65535:
        raise ValueError("it must read like tcp://host:8786")
    return text.rstrip("/")


def _text(value: object) -> object:
    if not isinstance(value, str):
        raise ValueError("it must be text, in quotes if it looks like a number")
    return value


#: Names, which stay as typed even if they look like numbers.
TEXT_SETTINGS = (
    "account",
    "project",
    "queue",
    "job_name",
    "name",
    "interface",
    "log_directory",
    "local_directory",
    "shared_temp_directory",
)
_Address = Annotated[str, AfterValidator(_address)]
_Count = Annotated[int, Field(ge=1, strict=True)]
_TYPES: dict[str, dict[str, Any]] = {
    "dask": {"address": _Address, "dashboard_port": Annotated[int, Field(ge=0, le=65535)]},
    "slurm": {
        **dict.fromkeys(["jobs", "cores", "processes"], _Count),
        **dict.fromkeys(
            ["job_extra_directives", "job_script_prologue", "worker_extra_args"], Names
        ),
        **dict.fromkeys(TEXT_SETTINGS, Annotated[Any, AfterValidator(_text)]),
        "memory": str,
        "scheduler_options": dict[str, Any],
    },
}
_SHARED = {"wait": Seconds}
_NOT_SETTINGS = {
    "self",
    "scheduler",
    "n_workers",
    "loop",
    "asynchronous",
    "job_cls",
    "scheduler_cls",
}


def checked_settings(kind: str, given: Mapping[str, Any], problems: Problems) -> dict[str, Any]:
    """The settings that are not null."""
    types = _TYPES[kind] | _SHARED
    if kind == "slurm":
        types |= {key: Any for key in _jobqueue_keys() if key not in types}
    settings = {}
    for key, value in given.items():
        if key not in types:
            problems.add(f"backend.{key}", unknown("setting", key, types))
        elif value is not None:
            try:
                settings[key] = TypeAdapter(types[key]).validate_python(value)
            except ValidationError as error:
                problems.add(f"backend.{key}", word_mistake(error.errors()[0]))
    return settings


def _jobqueue_keys() -> list[str]:
    from simstudy.engine.backends.jobqueue import Job, JobQueueCluster, SLURMJob

    return [
        name
        for owner in (SLURMJob, Job, JobQueueCluster)
        for name, parameter in inspect.signature(owner.__init__).parameters.items()
        if name not in _NOT_SETTINGS and parameter.kind is not parameter.VAR_KEYWORD
    ]
