"""The networks: the agent, its cooperation graph and the mixer."""
