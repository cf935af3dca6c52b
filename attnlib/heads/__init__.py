"""Part III: the heads of a real model."""
