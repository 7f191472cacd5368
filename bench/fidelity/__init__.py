"""The simulator beside StarCraft II: `python -m bench.fidelity --help`."""
