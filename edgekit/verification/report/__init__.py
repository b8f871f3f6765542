"""What a verification found: as data, as text and as a page."""
