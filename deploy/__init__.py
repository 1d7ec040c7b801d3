"""Running tfidf-indexer's servers: for deployment, tests and benchmarks."""
