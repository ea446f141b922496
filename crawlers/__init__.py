"""Everything that touches the network or the command line."""
