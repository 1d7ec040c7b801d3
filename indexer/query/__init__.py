"""From a query's text to its exact best hits."""
