"""Crawling from many machines, through Redis.

A run's coordinator keeps the frontier and the store, and offers tasks on a stream. Every member of
the run, the coordinator among them, leases some, fetches and parses them, and reports on a second
stream. Redis holds only what is on its way, and the coordinator can offer all of that again.
"""
