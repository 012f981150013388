"""Tuning many problems of one template, and finding few configurations that serve them all."""
