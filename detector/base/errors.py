"""The errors that a user can mend."""


class DetectorError(Exception):
    """Something that the user can mend. The message names the cause and, where there is one, the file."""


class InvalidValueError(DetectorError, ValueError):
    """A bad argument or setting. It is a ValueError too, as scikit-learn's contract asks."""


class DetectorWarning(UserWarning):
    """The result is there, but the user should know why it may be poor."""


class MissingPartError(DetectorError):
    """A sound model file names a part that is not installed. The message follows the words "it needs"."""


class NotExportableError(DetectorError):
    """Its message names the part of a model that has no graph."""
