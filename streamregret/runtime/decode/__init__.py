"""From raw records to checked events."""
