"""Chooses what `auto` precision keeps in float. No device takes part, so the choice holds for all of them."""
