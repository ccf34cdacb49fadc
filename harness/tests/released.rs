//! What users stored with a released harness, and the commands that they wrote against it.
