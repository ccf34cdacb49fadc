//! Reads a duration as suites and flags spell it.

use std::time::Duration;

const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// The text is no duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("write `30`, `500ms`, `90s` or `5m`")]
pub struct InvalidDuration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error(transparent)]
    Invalid(#[from] InvalidDuration),
    #[error("the limit is 365 days")]
    TooLong,
}

/// Reads a duration such as `500ms` or `1h 30m`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    let duration = match text.trim().parse::<f64>() {
        Ok(seconds) if seconds > LONGEST.as_secs_f64() => return Err(DurationError::TooLong),
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|_| InvalidDuration)?,
        Err(_) => match humantime::parse_duration(&text.to_lowercase()) {
            Ok(duration) => duration,
            Err(humantime::DurationError::NumberOverflow) => return Err(DurationError::TooLong),
            Err(_) => return Err(InvalidDuration.into()),
        },
    };
    if duration > LONGEST {
        return Err(DurationError::TooLong);
    }
    Ok(duration)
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
        fn nonsense_is_refused(text in "-[1-9]s?|nan|[1-9]x[a-z]?") {
            prop_assert_eq!(parse_duration(&text), Err(InvalidDuration.into()));
        }

        #[test]
        fn a_duration_past_the_limit_is_told_so(text in "366d|inf|[1-9]e99|[1-9]{12,30}h") {
            prop_assert_eq!(parse_duration(&text), Err(DurationError::TooLong));
        }
    }
}
