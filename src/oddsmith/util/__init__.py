"""What any program needs: threads, memory, files, progress and plain wording."""
