"""The base of results, which keeps their inner names out of `help` and of completion."""

import inspect
import re
from abc import ABCMeta


class _DocumentedClass(ABCMeta):
    """`help` describes a result by its class. The class's docstring has the attributes."""

    __signature__ = inspect.Signature()  # Users never make a result, so its fields are not shown.

    def __dir__(cls) -> list[str]:
        public = (name for name in super().__dir__() if not name.startswith("_"))
        return [name for name in public if "Examples:" in (getattr(cls, name).__doc__ or "")]


class Documented(metaclass=_DocumentedClass):
    """A result of which completion and `help` show only the documented names.

    Those are the `Attributes` of its docstring, and the methods that have `Examples`. The rest are
    for other packages, which can still use them.
    """

    def __dir__(self) -> list[str]:
        text = "\n\n".join(inspect.cleandoc(each.__doc__ or "") for each in type(self).__mro__)
        sections = "".join(re.findall(r"^Attributes:\n((?: .*\n)+)", text, re.MULTILINE))
        names = set(re.findall(r"^    (\w+): ", sections, re.MULTILINE))
        return [*filter(self._offers, names), *dir(type(self))]

    def _offers(self, name: str) -> bool:
        """Whether this result has the attribute. Asking the class first computes no property."""
        return hasattr(type(self), name) or hasattr(self, name)
