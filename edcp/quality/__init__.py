"""Estimating a mask's Dice from no labels, and saying which masks to look at."""
