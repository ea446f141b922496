"""MediaWiki: its titles, its pages, its Action API, and the rules of Wikimedia."""
