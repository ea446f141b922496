"""From activities, in a file or in the store, to ranked users and links."""
