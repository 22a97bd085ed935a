"""The cost and time report for `curator report`, the overview page and the Prefect artifact."""
