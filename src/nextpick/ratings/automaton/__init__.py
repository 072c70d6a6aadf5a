"""Each user's learning automaton, and the paper's loop over it."""
