"""Adapters to and from the environments of Gymnasium and Brax."""
