//! Tests of saved_logs.
