"""The backtest, significance test and safety check that every claim passes before it becomes a card."""
