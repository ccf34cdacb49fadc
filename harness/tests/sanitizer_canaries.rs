//! Tests of sanitizer_canaries.
