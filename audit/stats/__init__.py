"""Inference: arrays in, values out."""
