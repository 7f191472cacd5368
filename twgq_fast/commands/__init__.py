"""The subcommands. Each imports what it needs, so that help does not wait for torch."""
