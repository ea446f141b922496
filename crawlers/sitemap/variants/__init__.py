"""Views of other pages: sorted, filtered, printed, edited or compared."""
