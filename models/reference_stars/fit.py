"""Fit the reference prior for 1 to 5 stars.

Run from the repository's root, with RANKPRIOR_DATA set: python -m models.reference_stars.fit
"""

from models.reference import STARS, build

if __name__ == "__main__":
    build(__file__, ["WordPress", "goodbooks", "MovieTweetings", "MovieLens", "InstEval"], STARS)
