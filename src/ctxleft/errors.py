"""The one error that ctxleft raises on purpose."""


class CtxleftError(Exception):
    """Input or a set-up that ctxleft cannot work with. The message is one line naming the cause."""
