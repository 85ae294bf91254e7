//! Reads a recording of ours a step at a time.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::format::{self, FORMAT_VERSION, Recording};
use crate::record::McpCall;
use crate::toolbox::exact;
use crate::util::files;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

type OnStep<'a> = &'a mut dyn FnMut(McpCall) -> io::Result<()>;

/// Returns all but the steps. It fails for any other file too, of which `Recording::read` can tell more.
pub(super) fn read(path: &Path, on_step: OnStep) -> io::Result<Recording> {
    let mut file = BufReader::new(File::open(path)?);
    if file.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
        file.consume(BYTE_ORDER_MARK.len());
    }
    let mut json = serde_json::Deserializer::from_reader(file);
    let fields = json.deserialize_map(Fields(on_step))?;
    json.end()?;
    let head = serde_json::to_string(&fields)?;
    files::parse_stored(&exact::protect(&head), FORMAT_VERSION).map_err(io::Error::other)
}

struct Fields<'a>(OnStep<'a>);

impl<'de> Visitor<'de> for Fields<'_> {
    type Value = BTreeMap<String, Box<RawValue>>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a recording")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = BTreeMap::new();
        let mut has_steps = false;
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "run_id" => return Err(de::Error::custom("it is a run")),
                "steps" => {
                    map.next_value_seed(Steps(&mut *self.0))?;
                    has_steps = true;
                }
                _ => drop(fields.insert(key, map.next_value()?)),
            }
        }
        if !has_steps {
            return Err(de::Error::missing_field("steps"));
        }
        Ok(fields)
    }
}

struct Steps<'a>(OnStep<'a>);

impl<'de> DeserializeSeed<'de> for Steps<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Steps<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of steps")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut steps: A) -> Result<(), A::Error> {
        while let Some(text) = steps.next_element::<Box<RawValue>>()? {
            let mut written = exact::parse(text.get()).map_err(de::Error::custom)?;
            format::round_duration(&mut written);
            let step: McpCall = serde_json::from_value(written).map_err(de::Error::custom)?;
            if !step.params.is_object() {
                return Err(de::Error::missing_field("params"));
            }
            (self.0)(step).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}
