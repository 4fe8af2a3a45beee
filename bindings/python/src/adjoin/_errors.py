"""Every way in which the package fails."""


class Error(Exception):
    """The base of adjoin's exceptions."""

    __module__ = "adjoin"


class CompileError(Error):
    """The file could not be compiled, linked or loaded, or has no such function."""

    __module__ = "adjoin"


class Refusal(CompileError):
    """The derivative cannot be made. The message gives the cause, the call chain and a fix."""

    __module__ = "adjoin"


class SignatureError(Error, ValueError):
    """The signature is malformed, or does not fit the function."""

    __module__ = "adjoin"


class ArgumentError(Error, TypeError, ValueError):
    """An argument is missing, or has a type or a shape that cannot be converted."""

    __module__ = "adjoin"


class ExecutionError(Error, RuntimeError):
    """The function threw a C++ exception, or panicked."""

    __module__ = "adjoin"
