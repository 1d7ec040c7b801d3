"""Speed, size and quality beside other engines. Run `make bench`; docs/performance.md gives the method."""
