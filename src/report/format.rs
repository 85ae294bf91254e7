//! The kinds of report. A new one is a variant here and a file beside this one.

use std::io;
use std::str::FromStr;

use strum::VariantNames;

use super::reporter::Reporter;
use super::{github, json, junit, markdown, otlp, sarif, tap, viewer};
use crate::record::Run;
use crate::util::text;

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum ReportFormat {
    Junit,
    Json,
    #[strum(serialize = "md", to_string = "markdown")]
    Markdown,
    Html,
    Tap,
    Sarif,
    Github,
    Otlp,
    /// What is shown anyway.
    Console,
}

#[derive(Debug, thiserror::Error)]
#[error("{}", text::suggest(written, ReportFormat::VARIANTS.iter().copied()))]
pub struct UnknownFormat {
    written: String,
}

impl ReportFormat {
    pub fn parse(written: &str) -> Result<Self, UnknownFormat> {
        Self::from_str(written.trim()).map_err(|_| UnknownFormat {
            written: written.to_owned(),
        })
    }

    pub fn reporter(self, run: &Run) -> io::Result<Option<Box<dyn Reporter + '_>>> {
        Ok(Some(match self {
            Self::Junit => Box::new(junit::Junit::new(run)),
            Self::Json => Box::new(json::Json::new(run)),
            Self::Markdown => Box::new(markdown::Report::new(run)),
            Self::Html => Box::new(viewer::Html::new(run)),
            Self::Tap => Box::new(tap::Tap::new(run)),
            Self::Sarif => Box::new(sarif::Sarif::new(run)?),
            Self::Github => Box::new(github::Github::new(run)),
            Self::Otlp => Box::new(otlp::Otlp::new(run)),
            Self::Console => return Ok(None),
        }))
    }
}
