"""The hand-crafted features that `CardPolicy` reads, for networks and learners of your own."""

from kortspil.agents.policy_features import (
    Description,
    PolicyFeatures,
    features_for,
    legal_moves,
    unseen_cards,
)

__all__ = ["Description", "PolicyFeatures", "features_for", "legal_moves", "unseen_cards"]
