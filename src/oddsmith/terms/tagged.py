"""The base class of what terms save in a model file."""

import msgspec


class Tagged(msgspec.Struct, frozen=True, dict=True, tag_field="kind"):
    """Plain data that a model file holds as it is, with the class's tag in the field "kind".

    The tags and the names of the fields are part of the file format, so they must not change.
    """
