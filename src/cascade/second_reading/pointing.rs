//! A field's second reading: the model is asked for it alone, and the mask allows only what the page offers.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::Shown;
use super::question::Question;
use crate::cascade::Stage;
use crate::cascade::job::Job;
use crate::cascade::verdict::Rulings;
use crate::lint::Violation;
use crate::model::{Asked, Completion, Request};
use crate::parallel::lock;
use crate::read::{Pointed, Ruling, Slot, at, offers, runs_like};
use crate::shape::{FieldInfo, FieldKind};

/// Room for a key and its value: a long address.
const TOKENS_PER_FIELD: usize = 160;
/// With more offers than this, the model writes freely and code looks its answer up. Servers take far fewer.
const MOST_OFFERS: usize = 4_000;
const MOST_OFFERS_TO_A_SERVER: usize = 200;
/// How many bytes on either side of a candidate stand for a document that is too long to show.
const SURROUNDINGS: usize = 400;
const MOST_SURROUNDED: usize = 16;
/// Past this many, a run's leanings are forgotten and asked for anew.
const MOST_LEANINGS: usize = 4_096;

/// What the model answers for each enum or boolean with no document, by task and field.
#[derive(Default)]
pub(in crate::cascade) struct Leanings(Mutex<FxHashMap<String, Pointed>>);

impl<'a> Job<'a> {
    /// What the model points at for each field that the arbiter is not sure of.
    pub fn point(&mut self, rulings: &Rulings<'a>) -> Result<Vec<(&'a FieldInfo, Pointed)>, Violation> {
        let (brief, subject) = (self.judge.task.brief(), &self.judge.subject);
        let is_open = |ruling: &Ruling| ruling.probability() < Ruling::SURE || brief.arbiter.is_studied;
        let open: Vec<_> = rulings
            .iter()
            .filter(|(field, ruling)| is_open(ruling) && brief.can_be_pointed_at(field, subject))
            .collect();
        // A paid tier reads the document again for each call, so it gets all questions in one.
        let is_alone = self.cascade.asked() != Asked::Always;
        let question = |&&(field, ref ruling): &&(&'a FieldInfo, Ruling)| {
            let offers = offers(field, &brief.linter, &subject.layout);
            let best = ruling.best().map_or(&Value::Null, |best| &best.value);
            let print = offers.iter().flatten().find(|offer| offer.value == *best).map(|offer| &offer.written);
            Question { field, guess: print.unwrap_or(best).clone(), offers, is_of_the_document: true, is_alone }
        };
        let mut questions: Vec<_> = open.iter().map(question).collect();
        if questions.is_empty() {
            return Ok(Vec::new());
        }
        let shown = match &self.shown {
            Some(shown) => shown.clone(),
            None => {
                let places = open
                    .iter()
                    .flat_map(|(_, ruling)| ruling.candidates.iter().take(3))
                    .filter_map(|own| own.place.clone());
                Shown::new(&excerpt(places.take(MOST_SURROUNDED).collect(), subject.layout.text))
            }
        };

        if !is_alone {
            let completion = self.ask(Stage::SecondReading, self.request(&shown, &questions))?;
            return Ok(questions.iter().filter_map(|own| Some((own.field, self.pointed(own, &completion)?))).collect());
        }
        let mut answers = self.put(&shown, &questions)?;
        for (question, answer) in questions.iter_mut().zip(&mut answers) {
            match question.field.kind {
                FieldKind::Choice | FieldKind::Boolean => self.add_leaning(question, answer)?,
                FieldKind::Text => self.hold_to_the_page(&shown, question, answer)?,
                _ => {}
            }
        }
        Ok(questions.iter().zip(answers).filter_map(|(own, answer)| Some((own.field, answer?))).collect())
    }

    /// Each question by itself.
    fn put(&mut self, shown: &Shown, questions: &[Question<'_>]) -> Result<Vec<Option<Pointed>>, Violation> {
        let requests = questions.chunks(1).map(|question| self.request(shown, question)).collect();
        let completions = self.ask_all(Stage::SecondReading, requests)?;
        Ok(questions
            .iter()
            .zip(&completions)
            .map(|(question, completion)| self.pointed(question, completion))
            .collect())
    }

    /// A text that stands on the page is what the mask of all runs of words would have given too, so that mask is built
    /// only for one that does not.
    fn hold_to_the_page(
        &mut self,
        shown: &Shown,
        question: &mut Question<'_>,
        answer: &mut Option<Pointed>,
    ) -> Result<(), Violation> {
        let (linter, subject) = (self.judge.task.linter(), &self.judge.subject);
        let Some(value @ Value::String(text)) = answer.as_ref().and_then(|own| own.value.as_ref()) else {
            return Ok(());
        };
        if linter.find(&question.field.path, value, subject).is_some() {
            return Ok(());
        }
        let runs = runs_like(text, &subject.layout);
        if !runs.is_empty() && runs.len() <= self.most_offers() {
            question.offers = Some(runs);
            *answer = self.put(shown, std::slice::from_ref(question))?.remove(0);
        }
        Ok(())
    }

    /// Asks once a run which member the model picks with no document, so that the arbiter can take that out.
    fn add_leaning(&mut self, question: &Question<'_>, answer: &mut Option<Pointed>) -> Result<(), Violation> {
        let Some(answer) = answer.as_mut().filter(|answer| answer.is_scored) else { return Ok(()) };
        let key = format!("{} {}", self.judge.task.id().hash, question.field.path.pointer());
        let known = lock(&self.cascade.leanings.0).get(&key).cloned();
        let leaning = match known {
            Some(leaning) => Some(leaning),
            None => {
                let blind = Question {
                    is_of_the_document: false,
                    guess: Value::Null,
                    offers: question.offers.clone(),
                    ..*question
                };
                self.put(&Shown::new("N/A"), &[blind])?.remove(0)
            }
        };
        let mut leanings = lock(&self.cascade.leanings.0);
        if leanings.len() >= MOST_LEANINGS {
            leanings.clear();
        }
        leanings.extend(leaning.clone().map(|leaning| (key, leaning)));
        answer.prior = leaning.map(Box::new);
        Ok(())
    }

    fn most_offers(&self) -> usize {
        let model = &self.cascade.first;
        match model.endpoint() {
            None => MOST_OFFERS,
            // Redaction would not know the pieces of a phone number or an account for what they are.
            Some(_) if model.is_off_site() => 0,
            Some(_) => MOST_OFFERS_TO_A_SERVER,
        }
    }

    fn request(&self, shown: &Shown, questions: &[Question<'_>]) -> Request {
        let task = self.judge.task;
        let (mut asked, mut properties, mut guess) = (String::new(), Map::new(), Map::new());
        for question in questions {
            let _ = writeln!(asked, "{}", question.wording(task, &self.judge.subject.layout));
            properties.extend(question.quote_key().map(|key| (key, Question::quote_schema())));
            properties.insert(question.key(), question.allowed(self.most_offers()));
            guess.insert(question.key(), question.guess.clone());
        }
        let keys: Vec<_> = properties.keys().cloned().collect();
        let _ =
            write!(asked, "Answer in JSON, with the key{} {}.", if keys.len() > 1 { "s" } else { "" }, keys.join(", "));

        let mut request = Request::new(task.shared_messages(self.is_hinted()), TOKENS_PER_FIELD * questions.len());
        request.shared_messages = request.messages.len();
        let mut message = task.showing(&shown.text);
        message.content = format!("{}\n\n{asked}", message.content);
        request.messages.push(message);
        let schema =
            json!({"type": "object", "properties": properties, "required": keys, "additionalProperties": false});
        request.schema = Some(Arc::new(schema));
        request.guesses = vec![Value::from(guess).to_string().replacen("\":", "\": ", 1)];
        request.recall = Some(shown.recall.clone());
        request.weighs_choices = true;
        request.reasoning_room = self.cascade.first.reasoning_tokens();
        request.max_tokens += request.reasoning_room;
        request
    }

    /// `None` if the answer does not have the field.
    fn pointed(&self, question: &Question<'_>, completion: &Completion) -> Option<Pointed> {
        let text = &completion.text;
        let object = text.get(text.find('{')?..=text.rfind('}')?)?;
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(object).ok()?;
        let json = members.get(&question.key())?.get();
        let start = text.as_bytes().element_offset(json.as_bytes().first()?)?;
        let written: Value = serde_json::from_str(json).ok()?;
        let offers = question.offers.clone().unwrap_or_default();
        let mut pointed = Pointed::new(&written, &(start..start + json.len()), text, &completion.scores, offers);
        let quote = question.quote_key().and_then(|key| serde_json::from_str::<String>(members.get(&key)?.get()).ok());
        pointed.quote = quote.map(|quote| self.judge.subject.layout.find_loosely(&quote));
        if pointed.value.is_none() {
            // What was written freely is normalised as a draft's value is.
            let mut answer = json!({});
            self.judge.evidence().set(&mut answer, Slot::Field(question.field), written);
            let answer = self.judge.task.brief().parse(&answer.to_string(), &self.judge.subject).ok()?;
            let answer = self.judge.task.linter().with_currency_codes(answer.value, &self.judge.subject);
            pointed.value = Some(at(&answer, &question.field.path).clone());
        }
        Some(pointed)
    }
}

/// The start of `text`, and what surrounds each of `places`.
fn excerpt(mut places: Vec<Range<usize>>, text: &str) -> String {
    places.push(0..0);
    places.sort_by_key(|place| place.start);
    let (mut excerpt, mut shown_up_to) = (String::new(), 0);
    for place in places {
        let start = text.ceil_char_boundary(place.start.saturating_sub(SURROUNDINGS)).max(shown_up_to);
        let end = text.floor_char_boundary(place.end + SURROUNDINGS).max(start);
        if start > shown_up_to {
            excerpt.push_str("\n[…]\n");
        }
        excerpt.push_str(&text[start..end]);
        shown_up_to = end;
    }
    excerpt
}
