"""Newton's loop: its start, its steps, how often it pays for a Hessian, and when it stops."""
