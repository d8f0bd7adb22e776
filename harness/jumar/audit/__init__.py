"""Judged safety audits: which samples count, the floors on them, and how far to trust the judge."""
