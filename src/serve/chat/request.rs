//! OpenAI's request, and the plan that it comes to.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::{Value, json};

use super::content::Content;
use crate::document::{Document, read_context};
use crate::model::{Message, Role};
use crate::serve::error::{ApiError, Result};
use crate::serve::{Server, tasks};
use crate::task::Task;
use crate::task::chat::{Tool, Wanted, joined};

const MAX_TOKENS: usize = 16_384;
const MAX_TOOLS: usize = 128;
const MAX_STOPS: usize = 16;

/// Keys that are not named here are ignored, as clients send many that only tune a vendor's service.
#[derive(Deserialize)]
pub(super) struct Body {
    model: Option<String>,
    messages: Vec<Turn>,
    response_format: Option<Format>,
    tools: Option<Vec<ToolEntry>>,
    tool_choice: Option<Value>,
    stream: Option<bool>,
    stream_options: Option<Value>,
    max_tokens: Option<usize>,
    max_completion_tokens: Option<usize>,
    temperature: Option<f32>,
    seed: Option<i64>,
    stop: Option<Value>,
    n: Option<u64>,
    logprobs: Option<bool>,
    functions: Option<Value>,
    rightshape: Option<Extension>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Extension {
    task: Option<String>,
    grounded: bool,
    context: Option<Value>,
}

#[derive(Deserialize)]
struct Turn {
    role: String,
    #[serde(default)]
    content: Value,
    tool_calls: Option<Vec<Value>>,
    tool_call_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Format {
    Text,
    JsonObject,
    JsonSchema { json_schema: NamedSchema },
}

#[derive(Deserialize)]
struct NamedSchema {
    schema: Value,
    description: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ToolEntry {
    Function { function: Tool },
}

/// One run of the cascade.
pub(super) struct Check {
    pub task: Task,
    pub document: Document,
    /// The caller's own schema, where the task is the operator's.
    pub also: Option<jsonschema::Validator>,
}

pub(super) struct Plan {
    pub id: String,
    pub messages: Vec<Message>,
    /// Decides on a call. With a tool's name, its answer is that tool's arguments.
    pub call: Option<(Check, Option<String>)>,
    /// Gives the content if there is no call. Without it, the content is a plain chat's.
    pub content: Option<Check>,
    pub max_tokens: Option<usize>,
    pub temperature: f32,
    pub seed: u64,
    pub stop: Vec<String>,
    pub stream: bool,
    pub include_usage: bool,
}

impl Plan {
    pub fn new(server: &Server, mut body: Body, id: String) -> Result<Self> {
        body.refuse_the_unsupported()?;
        let Extension { task, grounded, context } = body.rightshape.take().unwrap_or_default();
        let of_model = server.task_of_model(body.model.as_deref())?;
        let named = task.map(|name| server.config.tasks.find(Some(&name))).transpose()?.or(of_model);
        let context: BTreeMap<_, _> =
            read_context(context).map_err(|message| ApiError::invalid("rightshape", message))?;
        let grounded = grounded || server.config.grounds_chats;
        let mut content = Content::new(&server.config.reader);
        let messages = messages(&body.messages, &mut content)?;
        let notes: Vec<_> = content.files.iter().flat_map(|file| file.notes.clone()).collect();
        let max_tokens = body.max_completion_tokens.or(body.max_tokens).map(|tokens| tokens.min(MAX_TOKENS));

        let check = |wanted: Wanted<'_>, parameter| {
            let template = &server.config.tasks.chat;
            let (task, document) = Task::for_chat(&template.id().name, wanted, &messages, max_tokens)
                .map_err(tasks::bad_schema(parameter))?;
            let task = tasks::governed(if grounded { task } else { task.without_grounding() }, template)?;
            Ok::<_, ApiError>(Check {
                task,
                document: Document { id: id.clone(), context: context.clone(), notes: notes.clone(), ..document },
                also: None,
            })
        };
        // The operator's task has its own prompt, and the user's turns are its document.
        let of_task = |task: &Task, schema: Option<&Value>| {
            let turns: Vec<_> = messages.iter().filter(|message| message.role == Role::User).collect();
            let document = match (&turns[..], &content.files[..]) {
                // The file keeps its layout.
                ([turn], [file]) if is_order_to_read(turn, file) => file.clone(),
                (_, files) => Document::around(joined(turns), files),
            };
            let also = schema.map(jsonschema::validator_for).transpose().map_err(ApiError::malformed)?;
            Ok::<_, ApiError>(Check {
                task: task.clone(),
                document: Document { id: id.clone(), context: context.clone(), notes: notes.clone(), ..document },
                also,
            })
        };

        let tools = body.tools()?;
        let call = match (choice(body.tool_choice.as_ref(), &tools)?, named) {
            (Choice::None, _) => None,
            (Choice::Forced(tool), None) => Some((check(Wanted::Arguments(tool), "tools")?, Some(tool.name.clone()))),
            (Choice::Forced(tool), Some(task)) => {
                Some((of_task(task, tool.parameters.as_ref())?, Some(tool.name.clone())))
            }
            (Choice::Among { may_abstain }, None) => {
                Some((check(Wanted::Choice { tools: &tools, may_abstain }, "tools")?, None))
            }
            (Choice::Among { .. }, Some(_)) => {
                return Err(ApiError::invalid(
                    "tool_choice",
                    "a task does not choose a tool; name one, or drop the task",
                ));
            }
        };
        let (schema, purpose) = match body.response_format.take() {
            None | Some(Format::Text) => (None, None),
            Some(Format::JsonObject) => (Some(json!({"type": "object"})), None),
            Some(Format::JsonSchema { json_schema }) => (Some(json_schema.schema), json_schema.description),
        };
        schema.iter().try_for_each(|schema| tasks::ensure_schema_fits(schema, "response_format"))?;
        let content = match named {
            Some(task) => Some(of_task(task, schema.as_ref())?),
            None => schema.map(|schema| check(Wanted::Value(schema, purpose), "response_format")).transpose()?,
        };
        Ok(Self {
            call,
            content,
            max_tokens,
            temperature: body.temperature.unwrap_or(0.0),
            seed: body.seed.map_or_else(|| fastrand::u64(..), i64::cast_unsigned),
            stop: stops(body.stop)?,
            stream: body.stream.unwrap_or(false),
            include_usage: body.stream_options.is_some_and(|options| options["include_usage"] == true),
            messages,
            id,
        })
    }
}

/// Whether a turn is `file` and a few words with no figure, which hold nothing to extract.
fn is_order_to_read(turn: &Message, file: &Document) -> bool {
    const LONGEST_ORDER: usize = 200;
    turn.content.split_once(&file.text).is_some_and(|(before, after)| {
        before.len() + after.len() <= LONGEST_ORDER && ![before, after].concat().contains(char::is_numeric)
    })
}

impl Body {
    fn refuse_the_unsupported(&self) -> Result<()> {
        let faults = [
            (self.n.is_some_and(|n| n != 1), "n", "`n` must be 1; send one request for each answer"),
            (
                self.logprobs == Some(true),
                "logprobs",
                "`logprobs` is not supported; see `rightshape.fields` in the response",
            ),
            (self.functions.is_some(), "functions", "`functions` is not supported; use `tools`"),
            (
                self.max_completion_tokens.or(self.max_tokens) == Some(0),
                "max_tokens",
                "the token limit must be 1 or more",
            ),
            (
                self.temperature.is_some_and(|t| !(0.0..=2.0).contains(&t)),
                "temperature",
                "`temperature` is from 0 to 2",
            ),
        ];
        let fault = faults.into_iter().find(|(is_broken, ..)| *is_broken);
        fault.map_or(Ok(()), |(_, parameter, message)| Err(ApiError::invalid(parameter, message)))
    }

    fn tools(&mut self) -> Result<Vec<Tool>> {
        let entries = self.tools.take().into_iter().flatten();
        let tools: Vec<_> = entries.map(|ToolEntry::Function { function }| function).collect();
        if tools.len() > MAX_TOOLS {
            return Err(ApiError::invalid("tools", format!("a request takes at most {MAX_TOOLS} tools")));
        }
        let all = tools.iter().map(|tool| json!([tool.name, tool.description, tool.parameters])).collect();
        tasks::ensure_schema_fits(&all, "tools")?;
        for (index, tool) in tools.iter().enumerate() {
            if tool.name.trim().is_empty() || tools[..index].iter().any(|other| other.name == tool.name) {
                return Err(ApiError::invalid("tools", format!("tools[{index}] needs a name of its own")));
            }
        }
        Ok(tools)
    }
}

enum Choice<'a> {
    None,
    Forced(&'a Tool),
    Among { may_abstain: bool },
}

fn choice<'a>(choice: Option<&Value>, tools: &'a [Tool]) -> Result<Choice<'a>> {
    let named = |choice: &Value| tools.iter().find(|tool| choice["function"]["name"] == tool.name.as_str());
    match (choice.map_or(Some("auto"), Value::as_str), tools) {
        (Some("none"), _) | (Some("auto"), []) => Ok(Choice::None),
        (Some("auto"), _) => Ok(Choice::Among { may_abstain: true }),
        (Some("required"), [only]) => Ok(Choice::Forced(only)),
        (Some("required"), [_, ..]) => Ok(Choice::Among { may_abstain: false }),
        _ => choice.and_then(named).map(Choice::Forced).ok_or_else(|| {
            ApiError::invalid(
                "tool_choice",
                "`tool_choice` is `none`, `auto`, or `required` or a function from `tools`",
            )
        }),
    }
}

/// Models take text in three roles, so calls and their results become text. Turns of one role in a row are joined.
fn messages(turns: &[Turn], content: &mut Content<'_>) -> Result<Vec<Message>> {
    let (mut messages, mut called) = (Vec::<Message>::new(), HashMap::new());
    for (index, turn) in turns.iter().enumerate() {
        let invalid = |message: &str| ApiError::invalid("messages", format!("messages[{index}]: {message}"));
        let mut text = content.text(&turn.content).map_err(|message| invalid(&message))?;
        let role = match turn.role.as_str() {
            "system" | "developer" => Role::System,
            "user" => Role::User,
            "assistant" => Role::Assistant,
            "tool" => {
                let name = called.get(&turn.tool_call_id.as_deref()).copied().flatten();
                text = format!("{} returned: {text}", name.unwrap_or("The tool"));
                Role::User
            }
            _ => return Err(invalid("`role` is system, developer, user, assistant or tool")),
        };
        for call in turn.tool_calls.iter().flatten() {
            let (name, arguments) = (&call["function"]["name"], call["function"]["arguments"].as_str().unwrap_or("{}"));
            called.insert(call["id"].as_str(), name.as_str());
            text = format!("{text}\n{{\"tool\": {name}, \"arguments\": {arguments}}}").trim_start().to_owned();
        }
        match messages.last_mut() {
            _ if text.trim().is_empty() => {}
            Some(last) if last.role == role => last.content.extend(["\n\n", &text]),
            _ => messages.push(Message::new(role, text)),
        }
    }
    match &mut messages[..] {
        // Chat templates need a user's turn.
        [only] if only.role == Role::System => only.role = Role::User,
        all if all.iter().all(|message| message.role != Role::User) => {
            return Err(ApiError::invalid("messages", "`messages` needs a user's message with text"));
        }
        _ => {}
    }
    Ok(messages)
}

fn stops(stop: Option<Value>) -> Result<Vec<String>> {
    let list = stop.map_or(json!([]), |stop| if stop.is_array() { stop } else { json!([stop]) });
    let stops = serde_json::from_value::<Vec<String>>(list).ok().filter(|stops| stops.len() <= MAX_STOPS);
    let stops = stops.ok_or_else(|| ApiError::invalid("stop", format!("`stop` is up to {MAX_STOPS} strings")))?;
    Ok(stops.into_iter().filter(|stop| !stop.is_empty()).collect())
}
