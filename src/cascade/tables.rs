//! The model's part in reading tables: it names their columns, and drafts the other fields without their rows.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::Stage;
use super::job::Job;
use super::verdict::Verdict;
use crate::lint::{List, ListKind, Violation, rules};
use crate::lists::{self, Copied, Question, Reply};
use crate::model::{Message, Request, Role};
use crate::read::{self, is_within};
use crate::shape::Answer;

/// Room for the reply's braces, and for each choice in it.
const TOKENS_PER_CHOICE: usize = 48;
/// A table with fewer bytes is shown whole: cutting it would save under five seconds of the default model's reading.
const LEAST_CUT_BYTES: usize = 1500;
/// The rows that a cut table keeps at each end.
const KEPT_ROWS: usize = 2;
/// What a cell takes in an answer, with its key, and a wide margin.
const TOKENS_PER_CELL: usize = 16;
/// Past this many, the replies of a run are forgotten and asked for anew.
const MAX_REPLIES: usize = 4096;

type Slot = Arc<Mutex<Option<Reply>>>;

/// The replies so far, so that no header is asked about twice.
#[derive(Default)]
pub(super) struct Replies(Mutex<FxHashMap<String, Slot>>);

impl Replies {
    fn slot(&self, key: &str) -> Slot {
        let mut replies = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if replies.len() >= MAX_REPLIES {
            replies.clear();
        }
        replies.entry(rightshape_base::text::sha256(key)).or_default().clone()
    }
}

impl Job<'_> {
    /// Asks what the headings leave open. It comes before the readers, which then find each list copied.
    pub fn ask_about_tables(&mut self) {
        let task = self.judge.task;
        if task.is_chat() {
            return;
        }
        // Each question needs the whole job, so the copying stops at it, and starts again with its reply.
        let mut replies: FxHashMap<String, Option<Reply>> = FxHashMap::default();
        for list in &task.linter().lists {
            while read::needs_grid(list, task.linter(), &self.judge.subject) {
                let mut open = None;
                let mut known = |question: Question| {
                    let reply = replies.get(&question.key).cloned();
                    if reply.is_none() && open.is_none() {
                        open = Some(question);
                    }
                    reply.flatten()
                };
                lists::copy_asking(list, task.linter(), &self.judge.subject, &mut known);
                let Some(question) = open else { break };
                let reply = self.reply_to(&question);
                replies.insert(question.key, reply);
            }
        }
    }

    fn reply_to(&mut self, question: &Question) -> Option<Reply> {
        // A document with the same header waits here for the one reply.
        let slot = self.cascade.replies.slot(&question.key);
        let mut reply = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if reply.is_none() {
            let choices = question.schema["properties"].as_object().map_or(1, serde_json::Map::len);
            let mut request =
                Request::new(vec![Message::new(Role::User, &question.text)], TOKENS_PER_CHOICE * (choices + 1));
            request.schema = Some(Arc::new(question.schema.clone()));
            request.weighs_choices = true;
            request.reasoning_room = self.cascade.first.reasoning_tokens();
            request.max_tokens += request.reasoning_room;
            let completion = self.ask(Stage::Question, request).ok()?;
            *reply = Reply::of(&completion);
        }
        reply.clone()
    }

    /// The lists that code copies, and no model.
    fn copied_lists(&self) -> impl Iterator<Item = (&List, Arc<Copied>)> {
        let (linter, subject) = (self.judge.task.linter(), &self.judge.subject);
        let lists = linter.lists.iter().filter(|list| read::needs_grid(list, linter, subject));
        lists.filter_map(|list| Some((list, lists::copied(list, linter, subject)?)))
    }

    /// The document with the middle of its long tables left out, if it has such, and then fits one prompt.
    pub fn text_without_rows(&self) -> Option<String> {
        let text = self.judge.subject.layout.text;
        let is_known = |key: &[String]| matches!(key, [key] if self.known_lists.contains(key));
        let mut cuts: Vec<Range<usize>> = Vec::new();
        for (_, copy) in self.copied_lists().filter(|(list, _)| is_known(&list.path.0)) {
            cuts.extend(middle_rows(&copy.rows, text).filter(|cut| cut.len() >= LEAST_CUT_BYTES));
        }
        cuts.sort_by_key(|cut| cut.start);
        let (mut kept, mut end) = (String::new(), 0);
        for cut in &cuts {
            if cut.start >= end {
                kept.extend([&text[end..cut.start], "…\n"]);
            }
            end = end.max(cut.end);
        }
        kept.push_str(&text[end..]);
        let model = &*self.cascade.first;
        let fits = || model.context_tokens().is_none_or(|context| 2 * model.count_tokens(&kept) < context);
        (!cuts.is_empty() && fits()).then_some(kept)
    }

    /// Adds the rows that a draft left out, copied from the columns that its other rows come from.
    pub fn with_lacking_rows(&self, drafted: Verdict) -> Verdict {
        let (task, subject) = (self.judge.task, &self.judge.subject);
        let Some(mut value) = drafted.value.as_ref().map(|value| task.without_computed(value)) else { return drafted };
        let (mut notes, mut mended) = (drafted.notes.clone(), Vec::new());
        for list in task.linter().lists.iter().filter(|list| list.kind == ListKind::Other) {
            let pointer = list.path.pointer();
            let lacks_rows =
                drafted.violations.iter().any(|own| own.rule == rules::AGGREGATE_MISMATCH && own.field == pointer);
            let completed = lacks_rows.then(|| lists::hold(list, task.linter(), subject, &value)?.completed).flatten();
            if let Some((rows, completed)) = value.pointer_mut(&pointer).zip(completed) {
                *rows = completed;
                notes.push(format!("{pointer}: the rows that the model left out were copied from their table"));
                mended.push(pointer);
            }
        }
        if mended.is_empty() {
            return drafted;
        }
        let is_kept = |pointer: &str| !mended.iter().any(|list| is_within(pointer, list));
        let probability = |pointer: &str| drafted.own_probabilities.get(pointer).copied().filter(|_| is_kept(pointer));
        let mut verdict = self.judge.answer(&Answer { value, ..Answer::default() }, probability);
        for fault in drafted.violations.iter().filter(|fault| is_kept(&fault.field)) {
            if !verdict.violations.contains(fault) {
                verdict.violations.push(fault.clone());
            }
        }
        Verdict { path: drafted.path, model: drafted.model.clone(), notes, ..verdict }
    }

    /// Fails a long list that is in doubt. No model has copied it, so nothing else speaks for it.
    pub fn with_doubts_of_tables(&self, mut verdict: Verdict) -> Verdict {
        for (list, copy) in self.copied_lists() {
            let pointer = list.path.pointer();
            let is_the_copy = verdict.value.as_ref().and_then(|value| value.pointer(&pointer)) == Some(&copy.value);
            let Some(doubt) = copy.doubt.as_ref().filter(|_| is_the_copy) else { continue };
            let is_vague = |own: &Violation| own.rule == rules::LOW_CONFIDENCE && own.field == pointer;
            if copy.is_long() || verdict.violations.iter().any(is_vague) {
                verdict.is_in_doubt |= verdict.violations.is_empty();
                verdict.violations.retain(|own| !is_vague(own));
                verdict.violations.push(Violation::new(
                    rules::LOW_CONFIDENCE,
                    pointer,
                    format!("the rows were copied from a table, but {doubt}"),
                ));
            }
        }
        verdict
    }

    /// The task's limit, or more where an upper tier has to write out a long table.
    pub fn tokens_for_an_answer(&self) -> usize {
        let cells: usize = self.copied_lists().map(|(list, copy)| copy.rows.len() * list.members.len()).sum();
        self.judge.task.max_tokens().max(TOKENS_PER_CELL * cells)
    }
}

/// The whole lines between the first rows and the last.
fn middle_rows(rows: &[Range<usize>], text: &str) -> Option<Range<usize>> {
    let mut starts: Vec<_> = rows.iter().map(|row| row.start).collect();
    starts.sort_unstable();
    let line_start = |at: usize| rightshape_page::line_around(text, at).start;
    Some(line_start(*starts.get(KEPT_ROWS)?)..line_start(starts[starts.len() - KEPT_ROWS]))
}
