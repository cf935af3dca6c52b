"""Part II: how attention over a finite context approaches its limit."""
