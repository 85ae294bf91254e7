//! Times such as `30`, `500ms` and `2m`.

use std::time::Duration;

/// A week: longer than any test, and short enough to add to a clock.
const MAX_SECONDS: f64 = 604_800.0;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("write seconds above 0, or a time such as 500ms or 2m")]
pub struct DurationError;

pub fn parse(text: &str) -> Result<Duration, DurationError> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].to_lowercase();
    let seconds_per_unit = match unit.as_str() {
        "ms" => 0.001,
        "" | "s" | "sec" | "second" | "seconds" => 1.0,
        "m" | "min" | "minute" | "minutes" => 60.0,
        "h" => 3600.0,
        _ => return Err(DurationError),
    };
    let number: f64 = number.trim().parse().map_err(|_| DurationError)?;
    let seconds = number * seconds_per_unit;
    if seconds > 0.0 && seconds <= MAX_SECONDS {
        Ok(Duration::from_secs_f64(seconds))
    } else {
        Err(DurationError)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_a_known_unit_and_lies_above_zero() {
        for (written, milliseconds) in [
            ("30", 30_000),
            ("500ms", 500),
            ("1.5 Minutes", 90_000),
            ("1h", 3_600_000),
        ] {
            assert_eq!(parse(written), Ok(Duration::from_millis(milliseconds)), "{written}");
        }
        for written in ["0", "-1s", "2 weeks", "169h", "ms", "NaN"] {
            assert_eq!(parse(written), Err(DurationError), "{written}");
        }
    }
}
