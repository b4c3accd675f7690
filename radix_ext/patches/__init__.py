"""Corrections to stock SGLang that any family needs."""
