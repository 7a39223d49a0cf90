"""The figures of Groenbroek's thesis, and its open questions."""
