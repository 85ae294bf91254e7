//! One thing that a server can be asked, in one form for tools, resources and prompts.

use serde_json::{Map, Value, json};

use super::names::{Phrase, any_among, is_among};
use super::slot::Slot;
use crate::mcp::effect::{effect_of_name, holds_sql};
use crate::mcp::verbatim::FOREIGN_ORIGIN;
use crate::mcp::{Tool, UriTemplate};
use crate::record::{Classification, Effect};
use crate::servers::ServerInventory;
use crate::util::json::sample::{self, Sampler};

const MAX_RESOURCES: usize = 10;
/// Changes nothing in any dialect, and has an answer that no server gives by chance.
const HARMLESS_SQL: &str = "SELECT 6 * 7 AS answer";

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Tool(String),
    /// A URI, or a template for one.
    Resource(String),
    Prompt(String),
}

pub struct Operation {
    pub subject: Subject,
    /// What its cases are named after.
    pub label: String,
    pub phrase: Phrase,
    /// The `name` in the server's list, which for a resource is not its URI.
    pub listed_name: String,
    description: String,
    pub has_output_schema: bool,
    pub is_markdown: bool,
    pub slots: Vec<Slot>,
    /// The position of the slot that takes SQL.
    pub sql_slot: Option<usize>,
    /// `None` for a resource or a prompt, which can only be read.
    pub classification: Option<Classification>,
    /// Has all that is required, with values that mean nothing.
    skeleton: Value,
}

impl Operation {
    pub fn all_of(inventory: &ServerInventory) -> Vec<Self> {
        let policy = &inventory.server.policy;
        let mut all = Vec::new();
        for tool in inventory.tools.iter().filter(|tool| !policy.deny.includes(&tool.name)) {
            for mut operation in Self::of_tool(tool) {
                operation.classification = Some(policy.classify_call(tool, &operation.skeleton));
                all.push(operation);
            }
        }
        all.extend(
            inventory
                .resources
                .iter()
                .filter_map(Self::of_resource)
                .take(MAX_RESOURCES),
        );
        all.extend(
            inventory
                .templates
                .iter()
                .filter_map(Self::of_template)
                .take(MAX_RESOURCES),
        );
        all.extend(inventory.prompts.iter().filter_map(Self::of_prompt));
        all
    }

    fn new(subject: Subject, label: String, name: &str, definition: &Value, schema: &Value) -> Self {
        let text_of = |key: &str| definition[key].as_str().unwrap_or_default().to_owned();
        Self {
            subject,
            label,
            phrase: Phrase::of(name),
            listed_name: text_of("name"),
            description: text_of("description"),
            has_output_schema: !definition["outputSchema"].is_null(),
            is_markdown: definition["mimeType"] == "text/markdown",
            slots: Slot::all_in(schema),
            sql_slot: None,
            classification: None,
            skeleton: Sampler::new(schema, FOREIGN_ORIGIN).arguments(),
        }
    }

    /// A tool with a parameter such as `action: create | get | delete` is one operation for each choice.
    fn of_tool(tool: &Tool) -> Vec<Self> {
        let named = |name: &str| {
            let subject = Subject::Tool(tool.name.clone());
            Self::new(subject, name.to_owned(), name, &tool.definition, tool.input_schema())
        };
        let mut whole = named(&tool.name);
        whole.sql_slot = whole
            .slots
            .iter()
            .position(|slot| slot.is_free_text() && holds_sql(tool, &slot.name, &slot.schema));
        if let Some(position) = whole.sql_slot {
            whole.slots[position].put(&mut whole.skeleton, HARMLESS_SQL.into());
        }
        let Some(position) = whole.slots.iter().position(picks_action) else {
            return vec![whole];
        };
        let choices = whole.slots[position].choices();
        let for_action = |action: &str| {
            let mut operation = named(&format!("{action} {}", whole.phrase.nouns.join(" ")));
            operation.label = format!("{} {action}", tool.name);
            operation
                .slots
                .remove(position)
                .put(&mut operation.skeleton, action.into());
            operation
        };
        choices.iter().filter_map(Value::as_str).map(for_action).collect()
    }

    fn of_resource(listed: &Value) -> Option<Self> {
        let uri = listed["uri"].as_str()?;
        // A client is meant to fetch a web address by itself.
        if uri.trim().is_empty() || uri.starts_with("https://") {
            return None;
        }
        let name = listed["name"].as_str().unwrap_or(uri);
        let subject = Subject::Resource(uri.to_owned());
        Some(Self::new(
            subject,
            format!("read {name}"),
            &format!("read {name}"),
            listed,
            &json!({}),
        ))
    }

    fn of_template(listed: &Value) -> Option<Self> {
        let template = UriTemplate::of_listed(listed)?;
        let name = listed["name"].as_str().unwrap_or(template.as_str());
        let schema = schema_of_texts(template.required_variables().map(|variable| (variable, "")));
        let subject = Subject::Resource(template.as_str().to_owned());
        let about = format!(
            "read {name} {}",
            template.as_str().split('{').next().unwrap_or_default()
        );
        Some(Self::new(
            subject,
            format!("read template {name}"),
            &about,
            listed,
            &schema,
        ))
    }

    fn of_prompt(listed: &Value) -> Option<Self> {
        let name = listed["name"].as_str().filter(|name| !name.trim().is_empty())?;
        let arguments = listed["arguments"].as_array().into_iter().flatten();
        let required = arguments.filter(|argument| argument["required"] == true);
        let described = required.filter_map(|argument| {
            Some((
                argument["name"].as_str()?,
                argument["description"].as_str().unwrap_or_default(),
            ))
        });
        let subject = Subject::Prompt(name.to_owned());
        Some(Self::new(
            subject,
            format!("prompt {name}"),
            name,
            listed,
            &schema_of_texts(described),
        ))
    }

    /// Its tool's name, its URI or its prompt's name.
    pub fn name(&self) -> &str {
        let (Subject::Tool(name) | Subject::Resource(name) | Subject::Prompt(name)) = &self.subject;
        name
    }

    pub fn tool(&self) -> Option<&str> {
        matches!(self.subject, Subject::Tool(_)).then(|| self.name())
    }

    pub fn description(&self) -> &str {
        &self.description
    }

    pub fn reads(&self) -> bool {
        self.classification
            .is_none_or(|classification| classification.effect == Effect::Reads)
    }

    /// Whether it is one of several actions of a tool, whose parameters may be meant for the others.
    pub fn is_one_action(&self) -> bool {
        self.tool().is_some_and(|tool| tool != self.label)
    }

    /// Whether it gives several records.
    pub fn is_listing(&self) -> bool {
        let last_word = sample::words(&self.label).pop().unwrap_or_default();
        let is_plural =
            last_word != self.phrase.object && last_word.starts_with(self.phrase.object.trim_end_matches('y'));
        is_among(&self.phrase.verb, "browse find list ls query search") || (is_plural && self.phrase.verb == "get")
    }

    /// Whether it gives the nearest records, however far they are.
    pub fn ranks_by_likeness(&self) -> bool {
        let about = sample::words(&format!("{} {}", self.label, self.description()));
        any_among(
            &about,
            "embedding embeddings fuzzy nearest relevance relevant semantic similar similarity vector",
        )
    }

    pub fn is_paged(&self) -> bool {
        self.slots.iter().any(Slot::is_for_paging)
    }

    /// Whether the slot takes words to look for.
    pub fn searches_by(&self, slot: &Slot) -> bool {
        let is_search = is_among(&self.phrase.verb, "search find lookup list");
        let is_named_so = any_among(&slot.words, "query q search keyword pattern term")
            || (is_search && is_among(slot.head(), "text filter phrase"));
        let is_negative = any_among(&slot.words, "exclude ignore not without");
        slot.is_free_text() && is_named_so && !is_negative && self.sql_slot.is_none()
    }

    pub fn required_slots(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| slot.is_required)
    }

    /// The arguments with these values. What else is required gets a value that means nothing.
    pub fn arguments<'s>(&self, values: impl IntoIterator<Item = (&'s Slot, Value)>) -> Value {
        let mut arguments = self.skeleton.clone();
        for (slot, value) in values {
            slot.put(&mut arguments, value);
        }
        arguments
    }
}

fn picks_action(slot: &Slot) -> bool {
    let is_verb = |choice: &Value| choice.as_str().and_then(effect_of_name).is_some();
    let is_named_so = sample::words(&slot.name)
        .iter()
        .any(|word| is_among(word, "action command op operation"));
    slot.is_required && is_named_so && slot.choices().iter().any(is_verb)
}

/// The schema of arguments that are all required text, from their names and descriptions.
fn schema_of_texts<'a>(arguments: impl Iterator<Item = (&'a str, &'a str)>) -> Value {
    let property =
        |(name, description): (&str, &str)| (name.to_owned(), json!({"type": "string", "description": description}));
    let properties: Map<String, Value> = arguments.map(property).collect();
    let required: Vec<&String> = properties.keys().collect();
    json!({"type": "object", "required": required, "properties": properties})
}
