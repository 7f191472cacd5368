"""The TWG-Q paper's study, and our results. docs/results.md explains the commands."""
