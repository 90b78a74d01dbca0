"""Moved."""

from oddsmith.io.formats.mail_message import TEXTS as TEXTS  # SHIM
from oddsmith.io.formats.mail_message import head_of as head_of  # SHIM
from oddsmith.io.formats.mail_message import record_of as record_of  # SHIM
