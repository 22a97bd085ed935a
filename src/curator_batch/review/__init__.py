"""Proposals, decisions and their audit trail. The command line and the review page both call this package."""
