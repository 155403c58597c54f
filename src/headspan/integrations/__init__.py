"""Integrations of headspan into other libraries."""
