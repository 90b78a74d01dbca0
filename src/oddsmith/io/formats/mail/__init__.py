"""Mail as a table: mailboxes hold messages, and each message becomes a record of texts.

Anyone can write a message, so each step reads a bounded amount of it.
"""
