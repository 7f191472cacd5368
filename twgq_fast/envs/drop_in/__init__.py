"""One simulated battle behind the interfaces of smac and PettingZoo. Nothing here needs torch."""
