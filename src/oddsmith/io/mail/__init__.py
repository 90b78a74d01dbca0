"""Messages and mailboxes as tables."""
