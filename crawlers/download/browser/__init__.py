"""Chromium, as a way to run the scripts of a page. Every request that it makes is made by us."""
