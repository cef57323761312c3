"""The exceptions, under onnxruntime's names."""


class OrtletError(Exception):
    """The base of every error that ortlet raises."""


class Fail(OrtletError):
    """An operation could not be carried out."""


class InternalError(Fail):
    """A bug in ortlet, not a fault of the model or of its inputs."""


class InvalidArgument(OrtletError):
    """An input, an option or an operator's argument is not acceptable."""


class InvalidValue(InvalidArgument, ValueError):
    """An invalid argument for which onnxruntime raises `ValueError`."""


class InvalidCall(InvalidArgument, RuntimeError):
    """An invalid argument for which onnxruntime raises `RuntimeError`."""


class NoSuchFile(OrtletError):
    """The model file does not exist."""


class InvalidProtobuf(OrtletError):
    """The bytes are not a model in any known format."""


class InvalidGraph(OrtletError):
    """The model is damaged or contradicts itself."""


class Unsupported(OrtletError):
    """The model is valid, but needs an operator, a type or a feature that this build lacks.

    It is exported under onnxruntime's name, `NotImplemented`, which would hide the builtin here.
    """


class UnknownOperator(Unsupported, Fail):
    """onnxruntime raises `Fail` for an operator that it does not know, and applications catch that."""
