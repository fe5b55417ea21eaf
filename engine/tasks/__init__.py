"""The families of tasks, and finding one by its name."""
