"""The processes that compute, and how work reaches them."""
