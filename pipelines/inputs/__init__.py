"""The one reader for every table that a user brings, as people and spreadsheets save them."""
