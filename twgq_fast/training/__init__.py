"""The actor, replay, learner and the loop that paces them."""
