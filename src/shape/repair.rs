//! Finds the one answer in a draft: past fences, prose and thinking, but never by choosing between two.

use rightshape_page::print::decimal_of;
use serde_json::Value;

use super::keys::same_key;
use super::normalise::{Answer, Context, normalise};
use super::outline::{Outline, ShapeId, Types};
use super::prose::{
    END_OF_TURN, THINKING, comment_length, extent, has_ellipsis, is_fragment, runs_on, takes_back, without_thinking,
};
use super::syntax::{Drafted, Fault, Node, Parser};

const MAX_ANSWER_BYTES: usize = 16 << 20;

/// Why a draft gave no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RepairError {
    /// The JSON stops before its end.
    #[error("the answer is cut off")]
    Truncated,
    /// The text holds two different answers.
    #[error("the text offers two different answers")]
    Ambiguous,
    /// Only a model could mend it.
    #[error("the text holds no readable answer")]
    Unreadable,
    /// The text is past the limit of size or nesting.
    #[error("the answer is over the limit of 16 MiB or 100 levels of nesting")]
    TooLarge,
}

pub(crate) fn read_answer(text: &str, outline: &Outline, context: &Context<'_>) -> Result<Answer, RepairError> {
    if text.len() > MAX_ANSWER_BYTES {
        return Err(RepairError::TooLarge);
    }
    let mut scan = Scan { text, outline, answers: Vec::new(), strangers: Vec::new(), fault: None, forgave: false };
    match scan.lone_value() {
        Some(node) => scan.offer(node),
        None => scan.through_prose(),
    }
    // An object that shares no key with the schema is the answer only if nothing else is.
    let nodes = if scan.answers.is_empty() && scan.fault.is_none() { &scan.strangers } else { &scan.answers };
    let mut answers = nodes.iter().map(|node| normalise(node, outline, context));
    match (answers.next(), scan.fault) {
        (Some(_), Some(RepairError::Unreadable)) => Err(RepairError::Ambiguous),
        (_, Some(fault)) => Err(fault),
        (None, None) => Err(RepairError::Unreadable),
        (Some(_), None) if nodes.last().is_some_and(|last| takes_back(&text[last.range.end..])) => {
            Err(RepairError::Ambiguous)
        }
        (Some(first), None) if answers.all(|other| same_value(&first.value, &other.value)) => {
            let is_whole_text = text[nodes[0].range.clone()].len() == text.trim().len();
            let is_quoted = runs_on(&text[nodes[0].range.end..]);
            Ok(Answer { repaired: first.repaired || scan.forgave || !is_whole_text, is_quoted, ..first })
        }
        (Some(_), None) => Err(RepairError::Ambiguous),
    }
}

/// Whether `text` began with a JSON object or list, or its fence, and that value is now closed.
pub(crate) fn is_complete(text: &str) -> bool {
    let text = unfenced(text);
    let mut parser = Parser::new(text, 0);
    text.starts_with(['{', '[']) && text.contains(['}', ']']) && parser.parse().is_ok() && {
        // `[1] says that…` is a citation.
        parser.saw_member || text.starts_with('{') || text.contains('"')
    }
}

/// Equality that takes `44` and `44.0` for the same number.
pub(crate) fn same_value(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a == b || decimal_of(a).is_some_and(|a| Some(a) == decimal_of(b)),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_value(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_value(a, b)))
        }
        _ => a == b,
    }
}

/// The text from its first character that is neither blank nor part of an opening fence.
fn unfenced(text: &str) -> &str {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let fenced =
        text.strip_prefix("```").map(|rest| rest.strip_prefix("json").or(rest.strip_prefix("JSON")).unwrap_or(rest));
    fenced.unwrap_or(text).trim_start()
}

struct Scan<'a> {
    text: &'a str,
    outline: &'a Outline,
    answers: Vec<Node>,
    strangers: Vec<Node>,
    /// The worst fault of anything that looked like an answer.
    fault: Option<RepairError>,
    forgave: bool,
}

impl Scan<'_> {
    /// The value that is all there is, which is the only way to give a scalar.
    fn lone_value(&mut self) -> Option<Node> {
        let start = self.text.len() - unfenced(without_thinking(self.text)).len();
        let mut parser = Parser::new(self.text, start);
        let node = parser.parse().ok()?;
        let is_scalar = !matches!(node.value, Drafted::Object(_) | Drafted::List(_));
        self.forgave = parser.forgave;
        (is_scalar && matches!(self.text[parser.position..].trim(), "" | "```")).then_some(node)
    }

    fn through_prose(&mut self) {
        let text = self.text;
        let mut position = 0;
        while let Some(offset) = text[position..].find(['{', '[', '<', '/']) {
            let start = position + offset;
            let rest = &text[start..];
            position = if let Some((_, closer)) = THINKING.iter().find(|(opener, _)| rest.starts_with(opener)) {
                match rest.find(closer) {
                    Some(length) => start + length + closer.len(),
                    None => self.fail(RepairError::Truncated, text.len()),
                }
            } else if THINKING.iter().any(|(_, closer)| rest.starts_with(closer) && *closer != END_OF_TURN) {
                // The chat template opened the block, so all that came before was thinking.
                (self.answers, self.strangers, self.fault) = (Vec::new(), Vec::new(), None);
                start + 1
            } else if let Some(length) = comment_length(&text[..start], rest) {
                start + length
            } else if rest.starts_with(['<', '/']) {
                start + 1
            } else {
                self.bracket(start)
            };
        }
    }

    /// Reads what opens at `start`, and returns where to go on.
    fn bracket(&mut self, start: usize) -> usize {
        let text = self.text;
        let mut parser = Parser::new(text, start);
        let fault = match parser.parse() {
            Ok(node) if is_fragment(&text[..start], &text[node.range.end..]) => {
                return self.fail(RepairError::Unreadable, node.range.end);
            }
            // `- [ ] todo` and `I cannot read {} this` are prose.
            Ok(node) if is_empty(&node) && runs_on(&text[node.range.end..]) => return node.range.end,
            Ok(node) => {
                self.forgave |= parser.forgave;
                self.offer(node);
                return parser.position;
            }
            Err(fault) => fault,
        };
        let opens_like_json = text[start + 1..].trim_start().starts_with(['"', '\'']);
        let could_be_list = text[start..].starts_with('[') && self.outline[self.outline.root].allows(Types::ARRAY);
        let looks_like_answer = match fault {
            Fault::CutOff => {
                parser.saw_member
                    || opens_like_json
                    || could_be_list
                    || (parser.position == text.len()
                        && (self.answers.is_empty() || text[start + 1..].contains(char::is_alphabetic)))
            }
            Fault::Syntax => parser.saw_member || opens_like_json || (could_be_list && parser.position > start + 1),
            Fault::Conflict | Fault::TooDeep => true,
        };
        if !looks_like_answer {
            return parser.position.max(start + 1);
        }
        let (end, is_closed) = extent(text, start);
        let error = match fault {
            Fault::CutOff => RepairError::Truncated,
            Fault::Conflict => RepairError::Ambiguous,
            Fault::TooDeep => RepairError::TooLarge,
            Fault::Syntax if is_closed && !has_ellipsis(&text[start..end]) => RepairError::Unreadable,
            Fault::Syntax => RepairError::Truncated,
        };
        let thinking_ends = THINKING.iter().any(|(_, closer)| text[end..].starts_with(closer));
        self.fail(error, if thinking_ends { end } else { end.max(parser.position) })
    }

    fn fail(&mut self, error: RepairError, resume: usize) -> usize {
        if matches!(self.fault, None | Some(RepairError::Unreadable)) {
            self.fault = Some(error);
        }
        resume
    }

    fn offer(&mut self, node: Node) {
        let root = &self.outline[self.outline.root];
        let declares = |key: &str| root.properties().iter().any(|property| same_key(&property.name, key));
        if is_schema_echo(&node) && !declares("properties") && !root.properties().is_empty() {
            return;
        }
        if self.fits(&node, self.outline.root) {
            return self.answers.push(node);
        }
        let may_lack_all_fields = root.variants_of(Types::OBJECT).any(|object| {
            object.other_members.is_some() && object.properties.iter().all(|property| !property.required)
        });
        match node.value {
            // An answer wrapped in a list or under one made-up key.
            Drafted::List(items)
                if !root.allows(Types::ARRAY) && items.iter().any(|item| self.fits(item, self.outline.root)) =>
            {
                self.answers.extend(items);
            }
            Drafted::Object(mut members)
                if !may_lack_all_fields
                    && members.len() == 1
                    && !is_empty(&members[0].1)
                    && self.fits(&members[0].1, self.outline.root) =>
            {
                self.answers.push(members.remove(0).1);
            }
            // A row outside its list: the answer closed too early.
            Drafted::Object(_) if root.properties().iter().any(|property| self.is_row(&node, property.shape)) => {
                self.fail(RepairError::Unreadable, 0);
            }
            Drafted::Object(_) if root.allows(Types::OBJECT) => self.strangers.push(node),
            Drafted::List(_) if root.allows(Types::ARRAY) => self.strangers.push(node),
            // Rows with no list around them: taking a list found elsewhere would drop them.
            Drafted::Object(_) if self.is_row(&node, self.outline.root) => {
                self.fail(RepairError::Unreadable, 0);
            }
            _ => {}
        }
    }

    fn is_row(&self, node: &Node, list: ShapeId) -> bool {
        self.outline[list]
            .list_items()
            .is_some_and(|items| !self.outline[items].properties().is_empty() && self.fits(node, items))
    }

    /// Whether `node` is evidently meant as a `shape`.
    fn fits(&self, node: &Node, shape: ShapeId) -> bool {
        let shape = &self.outline[shape];
        match &node.value {
            Drafted::Object(members) => shape.variants_of(Types::OBJECT).any(|object| {
                let is_declared = |key: &str| object.properties.iter().any(|property| same_key(&property.name, key));
                object.properties.is_empty() || members.iter().any(|(key, _)| is_declared(key))
            }),
            Drafted::List(items) => shape
                .variants_of(Types::ARRAY)
                .any(|list| items.first().is_none_or(|first| self.fits(first, list.item(0)))),
            Drafted::Null => shape.allows(Types::NULL),
            _ => [Types::STRING, Types::NUMBER, Types::BOOLEAN].iter().any(|&types| shape.allows(types)),
        }
    }
}

/// A JSON Schema repeated from the prompt, rather than an answer that is wrapped like one.
fn is_schema_echo(node: &Node) -> bool {
    let member = |name| match &node.value {
        Drafted::Object(members) => members.iter().find(|(key, _)| key == name).map(|(_, node)| &node.value),
        _ => None,
    };
    matches!(member("properties"), Some(Drafted::Object(_))) && member("type") == Some(&Drafted::Text("object".into()))
}

fn is_empty(node: &Node) -> bool {
    matches!(&node.value, Drafted::List(items) if items.is_empty())
        || matches!(&node.value, Drafted::Object(members) if members.is_empty())
}
