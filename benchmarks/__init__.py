"""Timings of attnlib beside its peers; `make bench` runs them."""
