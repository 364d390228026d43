"""Users' own models in a run: how they are named, made for each key, and given their features."""
