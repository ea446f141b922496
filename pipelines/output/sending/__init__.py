"""Messages to subscribers, and the channels that carry them: mail, webhooks and chat services."""
