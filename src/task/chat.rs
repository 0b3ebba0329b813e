//! A task that drafts from a caller's own conversation, and the schema of a choice between tools.

use std::sync::Arc;

use rightshape_mask::references::with_plain_references;
use serde_json::{Map, Value, json};

use super::conversation::Conversation;
use super::{Task, TaskError};
use crate::document::Document;
use crate::lint::{FieldRules, Linter};
use crate::model::{Message, Role};
use crate::shape::FieldPath;

/// A function that the model may call.
#[derive(Clone, serde::Deserialize)]
pub(crate) struct Tool {
    pub name: String,
    pub description: Option<String>,
    pub parameters: Option<Value>,
}

/// What a chat is to be answered with.
pub(crate) enum Wanted<'a> {
    /// Under this schema, and for this purpose.
    Value(Value, Option<String>),
    /// The arguments of this tool.
    Arguments(&'a Tool),
    /// `{"tool": NAME, "arguments": {…}}` or, if the model may abstain, `{"tool": null}` with perhaps a `reply`.
    Choice { tools: &'a [Tool], may_abstain: bool },
}

impl Task {
    /// A task that answers `messages`, and the document that stands for them in grounding and in the record.
    pub(crate) fn for_chat(
        name: &str,
        wanted: Wanted<'_>,
        messages: &[Message],
        max_tokens: Option<usize>,
    ) -> Result<(Self, Document), TaskError> {
        let (mut is_choice, mut optional_tools) = (false, None);
        let is_arguments = matches!(wanted, Wanted::Arguments(_));
        let (schema, instructions) = match wanted {
            Wanted::Value(schema, purpose) => {
                let purpose = purpose.map(|text| format!("\n{}", text.trim())).unwrap_or_default();
                (schema, format!("Do what the user asks.{purpose}"))
            }
            Wanted::Arguments(tool) => {
                let purpose = tool.description.as_ref().map(|text| format!(" ({})", text.trim())).unwrap_or_default();
                (tool.schema(), format!("Give the arguments for a call of {}{purpose}.", tool.name))
            }
            Wanted::Choice { tools, may_abstain } => {
                is_choice = true;
                optional_tools = may_abstain.then(|| tools.iter().map(|tool| tool.name.clone()).collect());
                let otherwise = if may_abstain { " If no tool is needed, `tool` is null." } else { "" };
                (choice_schema(tools, may_abstain), format!("Pick the tool that serves the user's request.{otherwise}"))
            }
        };
        let mut task = Self::from_schema(name, schema)?;
        let definition = Arc::get_mut(&mut task.definition).expect("a new task shares nothing");
        definition.instructions = Some(instructions);
        definition.max_tokens = max_tokens.unwrap_or(definition.max_tokens.max(1024));
        task.brief.is_chat = true;
        let own = Arc::get_mut(&mut task.brief.linter).expect("a new task shares nothing");
        own.may_be_empty = is_arguments;
        if is_choice {
            definition.judgment = Some(FieldPath::parse("tool"));
            // Under `anyOf`, an unknown tool would be told to become whichever real one its arguments resemble.
            let linter = Linter::new(&keyed_by_tool(&definition.schema)).map_err(TaskError::invalid)?;
            let outlined = std::mem::replace(own, linter);
            (own.outline, own.leaves) = (outlined.outline, outlined.leaves);
            own.is_bare_schema = true;
            let exempt = FieldRules { exempt: true, ..FieldRules::default() };
            own.fields.insert(FieldPath::parse("reply"), exempt);
        }

        let (system, mut earlier): (Vec<_>, Vec<_>) =
            messages.iter().cloned().partition(|message| message.role == Role::System);
        let question = earlier.pop_if(|last| last.role == Role::User).map(|last| last.content).unwrap_or_default();
        task.conversation = Some(Arc::new(Conversation { system: joined(&system), earlier, question, optional_tools }));
        // What the model said earlier is no evidence for what it says now.
        let given = joined(messages.iter().filter(|message| message.role != Role::Assistant));
        Ok((task.rehashed(), Document::new("chat", given)))
    }
}

pub(crate) fn joined<'a>(messages: impl IntoIterator<Item = &'a Message>) -> String {
    messages.into_iter().map(|message| message.content.as_str()).collect::<Vec<_>>().join("\n\n")
}

impl Tool {
    fn schema(&self) -> Value {
        let mut schema = self.parameters.clone().unwrap_or_else(|| json!({"additionalProperties": false}));
        if let Some(keywords) = schema.as_object_mut() {
            keywords.entry("type").or_insert("object".into());
        }
        schema
    }
}

fn choice_schema(tools: &[Tool], may_abstain: bool) -> Value {
    let (mut branches, mut definitions) = (Vec::new(), Map::new());
    for (index, tool) in tools.iter().enumerate() {
        let (mut arguments, place) = (with_plain_references(&tool.schema()), format!("#/$defs/tool{index}"));
        if let Some(keywords) = arguments.as_object_mut() {
            keywords.retain(|keyword, _| keyword != "$id" && keyword != "$schema");
        }
        move_references(&mut arguments, &place);
        let takes_none = arguments["properties"].as_object().is_none_or(Map::is_empty);
        let mut name = json!({"const": tool.name});
        if let Some(description) = &tool.description {
            name["description"] = description.as_str().into();
        }
        branches.push(json!({
            "type": "object",
            "properties": {"tool": name, "arguments": {"$ref": place}},
            "required": if takes_none { &["tool"][..] } else { &["tool", "arguments"] },
            "additionalProperties": false,
        }));
        definitions.insert(format!("tool{index}"), arguments);
    }
    if may_abstain {
        // Arguments beside a null tool are half a call.
        branches.push(json!({
            "type": "object",
            "properties": {"tool": {"const": null}},
            "patternProperties": {"^arguments$": {"enum": [null, {}, [], ""]}},
            "required": ["tool"],
        }));
    }
    json!({"anyOf": branches, "$defs": definitions})
}

/// The same choice, as a list of names and a condition for each.
fn keyed_by_tool(choice: &Value) -> Value {
    let (mut names, mut conditions) = (Vec::new(), Vec::new());
    for branch in choice["anyOf"].as_array().into_iter().flatten() {
        let tool = &branch["properties"]["tool"];
        names.push(&tool["const"]);
        conditions.push(json!({"if": {"properties": {"tool": tool}, "required": ["tool"]}, "then": branch}));
    }
    let properties = json!({"tool": {"enum": names}});
    json!({"type": "object", "properties": properties, "required": ["tool"], "allOf": conditions, "$defs": choice["$defs"]})
}

/// Makes a schema's plain references hold once it stands at `place` in another.
fn move_references(schema: &mut Value, place: &str) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| move_references(item, place)),
        Value::Object(members) => members.iter_mut().for_each(|(name, member)| match member {
            Value::String(target) if name == "$ref" && target.starts_with('#') => {
                target.replace_range(..1, place);
            }
            _ => move_references(member, place),
        }),
        _ => {}
    }
}
