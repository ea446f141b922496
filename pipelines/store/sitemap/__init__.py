"""Site maps in the store."""
