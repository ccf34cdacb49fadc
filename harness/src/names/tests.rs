//! Holds the names against those that the real runtimes print.
