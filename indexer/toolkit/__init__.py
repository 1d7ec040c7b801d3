"""What TF-IDF is used for beside search: keywords, suggestions, similar documents, trends and vectors."""
