"""The general reader: Python finds the calls in any document, and alone understands a provider's body."""
