"""A GRU with which each agent reads its pairs with the others."""
