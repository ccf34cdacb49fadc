//! Reads a duration as suites and flags spell it.

use std::time::Duration;

const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// The text is no duration, or one of more than a year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("write `30`, `500ms`, `90s` or `5m`")]
pub struct InvalidDuration;

/// Reads a duration such as `500ms` or `1h 30m`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, InvalidDuration> {
    let duration = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
    };
    duration
        .filter(|duration| *duration <= LONGEST)
        .ok_or(InvalidDuration)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_duration_is_read_back_in_any_spelling(millis in 0_u64..1 << 24) {
            let duration = Duration::from_millis(millis);
            let spellings = [
                crate::text::duration(duration),
                format!("{millis}MS"),
                format!(" {}", millis as f64 / 1000.0),
            ];
            for text in spellings {
                prop_assert_eq!(parse_duration(&text), Ok(duration));
            }
        }

        #[test]
        fn nonsense_is_refused(text in "-[1-9]s?|nan|inf|[1-9]e99|[1-9]{12}[a-z]{0,2}h") {
            prop_assert_eq!(parse_duration(&text), Err(InvalidDuration));
        }
    }
}
