"""The results of studies, as users are given them. Each prints, and is written, as tables."""
