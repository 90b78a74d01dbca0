"""What can be measured from a model and some rows."""
