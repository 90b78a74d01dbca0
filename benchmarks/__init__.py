"""Speed and memory, measured side by side with other libraries. See docs/performance.md."""
