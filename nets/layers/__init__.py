"""Layers that several architectures use."""
