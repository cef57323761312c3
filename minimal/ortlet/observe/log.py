"""The log: onnxruntime's severities over `logging`, which is imported only when something is logged."""

from __future__ import annotations

import itertools

from ortlet.base.text import printable
from ortlet.errors import InvalidCall

VERBOSE, INFO, WARNING, ERROR, FATAL = range(5)

_default_severity = WARNING
_session_numbers = itertools.count(1)


def set_default_logger_severity(severity: int) -> None:
    """What sessions log unless their options say: 0 verbose, 1 info, 2 warnings, 3 errors, 4 fatal errors."""
    global _default_severity
    _default_severity = _checked(severity)


def _checked(severity: int) -> int:
    if severity not in range(VERBOSE, FATAL + 1):
        raise InvalidCall(f"a log severity is from 0 (verbose) to 4 (fatal), not {severity!r}")
    return severity


class Log:
    """The log of one session, or of one run. A severity of -1 stands for the default."""

    __slots__ = ("logid", "severity")

    def __init__(self, logid: str, severity: int) -> None:
        self.logid = logid or f"session-{next(_session_numbers)}"
        self.severity = _default_severity if severity == -1 else _checked(severity)

    def of_run(self, logid: str, severity: int) -> Log:
        return Log(f"{self.logid}:{logid}" if logid else self.logid, self.severity if severity == -1 else severity)

    def write(self, severity: int, message: str) -> None:
        if severity < self.severity:
            return
        import logging

        logger = logging.getLogger("ortlet")
        level = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL)[severity]
        if level < logger.level:  # not the root's level, which would hide what the session's options asked for
            return
        text = printable(f"[{self.logid}] {message}")
        record = logger.makeRecord(logger.name, level, __file__, 0, text, (), None, extra={"logid": self.logid})
        (logger if logger.hasHandlers() else logging.StreamHandler()).handle(record)
