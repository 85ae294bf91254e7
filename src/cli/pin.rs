//! `mcp-t pin`

use serde_json::{Map, Value};

use super::picking::Picking;
use super::wizard::Stop;
use super::{Output, create};
use crate::author::generate::slug;
use crate::author::pin::Pinned;
use crate::author::{NewFile, pin, templates};
use crate::record::Status;
use crate::suite::SearchPath;
use crate::suite::file::{literal_text, to_yaml};
use crate::util::json::Mask;
use crate::util::text;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    picking: Picking,
    #[command(flatten)]
    destination: create::Destination,
    /// What else changes from run to run: a field name, a path, or a regular expression
    #[arg(long, value_parser = Mask::parse)]
    mask: Vec<Mask>,
}

pub fn run(arguments: &Arguments, output: Output) -> Result<u8, Stop> {
    let (run, entry) = arguments.picking.entry(&crate::store::RunStore::new(arguments.destination.global)?)?;
    let trial = arguments.picking.trial(&entry, |trial| trial.status == Status::Passed)?;
    let Pinned { head, case, mut notes } = pin::pin(&run, &entry, trial, &arguments.mask)?;
    let (scope, id) =
        arguments.destination.id(SearchPath::Suites, &format!("{}-pinned", slug(&entry.test_id)), None)?;
    let names_server = head.contains_key("server") || head.contains_key("servers");
    let origin = format!("The calls of {} in the run {}.", literal_text(&entry.test_id), run.short_id());
    let own = [("suite_id", id.clone()), ("name", templates::title(&id)), ("description", origin)]
        .map(|(key, text)| (key.to_owned(), Value::from(text)));
    let file = NewFile::suite(&scope, &id, &to_yaml(&Map::from_iter(own.into_iter().chain(head)).into())?, &[case])?;
    file.write()?;
    notes.extend(
        (trial.status != Status::Passed).then(|| {
            "That conversation did not pass, so the suite expects what went wrong in it; correct it.".to_owned()
        }),
    );
    notes.push("What looks like an id or a time may change; all else has to stay. Pin again with --mask for any that was missed.".to_owned());
    create::report(
        output,
        "Created",
        &[&file.path],
        &notes,
        &text::shell_line(["mcp-t", "run", &id].into_iter().chain((!names_server).then_some("SERVER"))),
    );
    Ok(0)
}
