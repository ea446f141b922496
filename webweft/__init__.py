"""webweft follows links and makes sense of them."""

__version__ = "0.2.0"
