//! Tests of harmless.
