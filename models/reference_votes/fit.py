"""Fit the reference prior for up and down votes.

Run from the repository's root, with RANKPRIOR_DATA set: python -m models.reference_votes.fit
"""

from models.reference import VOTES, build

if __name__ == "__main__":
    build(__file__, ["Steam", "WordPress", "goodbooks", "MovieTweetings", "InstEval"], VOTES)
