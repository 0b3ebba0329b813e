//! A model's Jinja chat template, run as `transformers` runs it, but never on the messages' own text.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind};
use serde_json::json;

use crate::local::LoadError;
use crate::model::{Message, Role};

/// For a file that has no template, as in llama.cpp.
const CHATML: &str = "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n\
                      {% endfor %}<|im_start|>assistant{{ '\n' }}";
const NAME: &str = "chat template";
/// The template sees each message as its number between two of these noncharacters.
const FENCE: char = '\u{FDD0}';
/// A template is always told 1 January 2026. The real date would change answers and cached prefixes at midnight.
const TODAY: jiff::Timestamp = jiff::Timestamp::constant(1_767_225_600, 0);

pub(super) struct Template {
    environment: Environment<'static>,
}

pub(super) enum Part {
    /// The template's own text, in which control tokens count.
    Markup(String),
    /// The message of this index, trimmed. Its outer spaces are in the markup, if the template kept them.
    Content(usize),
}

impl Template {
    pub fn new(source: Option<&str>, bos: &str, eos: &str) -> Result<Self, LoadError> {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
        environment.set_syntax(syntax.expect("the default delimiters are valid"));
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| -> Result<String, Error> {
            Err(Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_function("strftime_now", |format: String| {
            jiff::fmt::strtime::format(&format, TODAY)
                .map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
        });
        environment.add_global("bos_token", bos);
        environment.add_global("eos_token", eos);

        let unusable = |cause: String| LoadError::new(cause, "Use a model file with a standard chat template");
        environment
            .add_template_owned(NAME, without_generation_tags(source.unwrap_or(CHATML)))
            .map_err(|error| unusable(format!("the model's chat template cannot be read: {error}")))?;
        let template = Self { environment };
        template.render(&[Message::new(Role::User, "Hello")]).map_err(unusable)?;
        Ok(template)
    }

    /// Where a template refuses or drops a system message, that goes at the head of the user's message instead.
    pub fn render(&self, messages: &[Message]) -> Result<Vec<Part>, String> {
        let turns: Vec<(Role, String)> =
            messages.iter().enumerate().map(|(index, message)| (message.role, stand_in(index, message))).collect();
        self.render_turns(&turns, messages).or_else(|_| self.render_turns(&alternating(turns), messages))
    }

    fn render_turns(&self, turns: &[(Role, String)], messages: &[Message]) -> Result<Vec<Part>, String> {
        let turns = turns.iter().map(|(role, content)| {
            let role = match role {
                Role::System => "system",
                Role::User => "user",
                Role::Assistant => "assistant",
            };
            json!({"role": role, "content": content})
        });
        // Thinking would spend the answer's token budget.
        let context = json!({
            "messages": turns.collect::<Vec<_>>(), "add_generation_prompt": true, "enable_thinking": false,
            "tools": null, "documents": null,
        });
        let text = self.environment.get_template(NAME).and_then(|template| template.render(Serde(context)));
        let text = text.map_err(|error| format!("the model's chat template failed: {error}"))?;

        let mut is_placed: Vec<bool> = messages.iter().map(|message| message.content.trim().is_empty()).collect();
        let mut parts = Vec::new();
        for (at, piece) in text.split(FENCE).enumerate() {
            parts.push(match piece.parse() {
                Ok(index) if at % 2 == 1 && index < messages.len() => {
                    is_placed[index] = true;
                    Part::Content(index)
                }
                _ => Part::Markup(piece.to_owned()),
            });
        }
        match is_placed.iter().position(|placed| !placed) {
            Some(index) => Err(format!("the model's chat template leaves out message {}", index + 1)),
            None => Ok(parts),
        }
    }
}

/// `{% generation %}` marks a span for training and renders unchanged. MiniJinja lacks the tag, so it becomes a block
/// that always runs, with the same control of whitespace.
fn without_generation_tags(source: &str) -> String {
    let mut pieces = source.split("{%");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let tag = piece.split_once("%}").map(|(inside, _)| inside.trim_matches(['-', '+']).trim());
        result.push_str("{%");
        result.push_str(&match tag {
            Some("generation") => piece.replacen("generation", "if true", 1),
            Some("endgeneration") => piece.replacen("endgeneration", "endif", 1),
            _ => piece.to_owned(),
        });
    }
    result
}

/// What the template sees of a message. It keeps the outer spaces, so that `trim` still works.
fn stand_in(index: usize, message: &Message) -> String {
    let content = &message.content;
    if content.trim().is_empty() {
        return content.clone();
    }
    let (before, after) =
        (&content[..content.len() - content.trim_start().len()], &content[content.trim_end().len()..]);
    format!("{before}{FENCE}{index}{FENCE}{after}")
}

/// The same chat with only user and assistant turns, in alternation.
fn alternating(turns: Vec<(Role, String)>) -> Vec<(Role, String)> {
    let mut joined: Vec<(Role, String)> = Vec::new();
    for (role, content) in turns {
        let role = if role == Role::System { Role::User } else { role };
        match joined.last_mut() {
            Some((last, text)) if *last == role => text.extend(["\n\n", &content]),
            _ => joined.push((role, content)),
        }
    }
    joined
}
