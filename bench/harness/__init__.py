"""The harness behind `make bench`. bench/README.md gives its method."""
