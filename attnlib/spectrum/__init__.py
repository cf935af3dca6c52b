"""Part I: the singular values of a random attention matrix."""
