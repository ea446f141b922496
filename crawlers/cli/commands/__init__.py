"""The commands, one to a file. Scrapy takes every command class that it finds in here."""
