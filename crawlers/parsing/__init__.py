"""Bytes in, a record out. Nothing here touches the network or keeps state."""
