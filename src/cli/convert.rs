//! `mcp-t convert`

use serde_json::Value;

use super::create::Destination;
use super::wizard::Stop;
use super::{Output, create};
use crate::author::generate::slug;
use crate::author::{NewFile, check_id};
use crate::suite;
use crate::suite::file::{Problem, Source, Variables, to_yaml};
use crate::suite::{SearchPath, file};
use crate::util::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file or folder of mcpspec, mcp-autotest or MXCP tests
    #[arg(value_name = "FILE")]
    written: String,
    #[command(flatten)]
    destination: Destination,
}

pub fn run(arguments: &Arguments, output: Output) -> Result<u8, Stop> {
    let mut sources = suite::find_suites(&arguments.written)?;
    // A file that does not parse cannot be recognised either.
    let lenient = Variables::lenient(Default::default());
    sources.iter().try_for_each(|source| file::read(source, &lenient, |_| ()))?;
    sources.retain(|source| source.translation.is_some());
    let wholes: Vec<_> = suite::Suite::wholes(&sources).collect();
    if wholes.is_empty() {
        return Err(format!("{} holds no tests of mcpspec, mcp-autotest or MXCP", arguments.written).into());
    } else if wholes.len() > 1 && arguments.destination.id.is_some() {
        return Err(Problem::new("this makes several suites, which cannot share one --id")
            .help("convert one file at a time")
            .into());
    }
    let (mut files, mut names_server) = (Vec::<NewFile>::new(), true);
    for parts in wholes {
        let mut all: Vec<Value> = parts.iter().filter_map(|part| part.literal()).collect();
        let cases: Vec<Value> =
            all.iter().filter_map(|part| part["test_cases"].as_array()).flatten().cloned().collect();
        let mut head = all.swap_remove(0);
        let own = head["suite_id"].as_str().unwrap_or_default();
        let (scope, id) =
            arguments.destination.id(SearchPath::Suites, &check_id(own).unwrap_or_else(|_| slug(own)), None)?;
        if cases.is_empty() || files.iter().any(|file| file.id == id) {
            return Err(format!("{} has no tests, or would be a second suite `{id}`", parts[0].path.display()).into());
        }
        head.as_object_mut().map(|fields| fields.shift_remove("test_cases"));
        head["suite_id"] = id.as_str().into();
        names_server &= !head["server"].is_null();
        let file = NewFile::suite(&scope, &id, &to_yaml(&head)?, &cases)?;
        let is_original = |part: &std::sync::Arc<Source>| {
            scope
                .existing(SearchPath::Suites, &id)
                .iter()
                .any(|old| old.canonicalize().ok() == part.path.canonicalize().ok())
        };
        if parts.iter().any(is_original) {
            return Err(Problem::new("that would replace the file that is converted")
                .help("choose another --id")
                .into());
        }
        files.push(file);
    }
    files.iter().try_for_each(NewFile::write)?;
    let paths: Vec<_> = files.iter().map(|file| file.path.as_path()).collect();
    let next = text::shell_line(["mcp-t", "run", &files[0].id].into_iter().chain((!names_server).then_some("SERVER")));
    create::report(output, "Created", &paths, &[], &next);
    Ok(0)
}
