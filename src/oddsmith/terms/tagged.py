"""The base class of what terms save in a model file."""

import msgspec


class Tagged(msgspec.Struct, frozen=True, dict=True, tag_field="kind"):
    """Saved in a model file as it is, with its `kind`."""
