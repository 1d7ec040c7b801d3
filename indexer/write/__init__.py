"""From events to commits, and the merges and expiry that follow them."""
