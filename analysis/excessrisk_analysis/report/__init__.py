"""What people read: the page, and its tables, sentences and figures."""
