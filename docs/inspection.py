"""Lets the API reference describe attributes that are computed once and then kept."""

import griffe

from oddsmith.util.caching import cached_property


class CachedAttributes(griffe.Extension):
    """Inspection takes such an attribute for an import from the module of its descriptor."""

    def on_class_members(self, *, node, cls, **_):
        for name, member in vars(node.obj).items():
            if isinstance(member, cached_property):
                cls.set_member(name, griffe.Attribute(name, parent=cls))
