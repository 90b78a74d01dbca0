"""What a fit tells its user besides its numbers. A note is data until it is printed."""

from oddsmith.notes.base import Note, Placement, SavedNote, Topic

__all__ = ["Note", "Placement", "SavedNote", "Topic"]
