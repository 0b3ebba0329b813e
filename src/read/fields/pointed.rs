//! The model's answer to one question, as probabilities.
//!
//! The answer is one path through the tree of all that the mask allows. At each step the model also says how likely the
//! other tokens were. That is the probability of each branch that was not taken, so one answer ranks every candidate.

use std::ops::Range;

use rightshape_page::loose;
use serde_json::Value;

use super::Offer;
use crate::model::TokenScore;
use crate::read::is_alike;

/// An answer with no probabilities is taken to be this sure: about the median of the default model's.
const UNSCORED: f64 = 0.95;

/// What the model pointed at for one field.
#[derive(Clone, Debug)]
pub(crate) struct Pointed {
    /// Null for "none". `None` if it wrote what the page does not have.
    pub value: Option<Value>,
    /// What it could choose from, unless that was any run of words.
    pub(super) offers: Vec<Offer>,
    /// The answer itself comes first.
    branches: Vec<Branch>,
    /// The share of the model's probability that the mask allowed.
    pub(super) allowed: f64,
    /// Whether the model gave probabilities.
    pub is_scored: bool,
    /// Where the words stand that it gave as its evidence for a member, if it gave any.
    pub quote: Option<Vec<Range<usize>>>,
    /// The same question's answer with no document: the model's leaning to a member's place and wording.
    pub prior: Option<Box<Pointed>>,
}

/// All answers that start with the same letters.
#[derive(Clone, Debug)]
struct Branch {
    start: Spelling,
    probability: f64,
}

/// The letters and digits of a JSON scalar, or of its start.
#[derive(Clone, Debug, PartialEq)]
struct Spelling {
    letters: String,
    is_quoted: bool,
    is_whole: bool,
}

impl Spelling {
    fn of(value: &Value) -> Self {
        let letters = value.as_str().map_or_else(|| loose(&value.to_string()), loose);
        Self { letters, is_quoted: value.is_string(), is_whole: true }
    }

    /// `None` if the value has not begun.
    fn of_json(json: &str) -> Option<Self> {
        let json = json.trim_start();
        let Some(content) = json.strip_prefix('"') else {
            return (!json.is_empty()).then(|| Self { letters: loose(json), is_quoted: false, is_whole: false });
        };
        let content = content.replace("\\\\", " ").replace("\\\"", " ").replace("\\n", " ").replace("\\t", " ");
        let end = content.find('"');
        Some(Self {
            letters: loose(&content[..end.unwrap_or(content.len())]),
            is_quoted: true,
            is_whole: end.is_some(),
        })
    }

    fn may_become(&self, whole: &Self) -> bool {
        let fits = if self.is_whole { whole.letters == self.letters } else { whole.letters.starts_with(&self.letters) };
        fits && self.is_quoted == whole.is_quoted
    }
}

impl Pointed {
    /// `written` stands at `place` in `text`, whose tokens have these `scores`.
    pub fn new(written: &Value, place: &Range<usize>, text: &str, scores: &[TokenScore], offers: Vec<Offer>) -> Self {
        let own = Spelling::of(written);
        let mut branches =
            vec![Branch { start: own.clone(), probability: if scores.is_empty() { UNSCORED } else { 1.0 } }];
        let mut allowed = 1.0;
        // A token may hold the space before the value, and the one that closes it may hold more.
        let from = text[..place.start].trim_end().len();
        for token in scores.iter().filter(|token| token.bytes.end > place.start && token.bytes.start < place.end) {
            let Some(before) = text.get(..token.bytes.start) else { continue };
            let chosen = f64::from(token.log_probability).exp();
            let total = chosen + token.alternatives.iter().map(|(_, own)| f64::from(*own).exp()).sum::<f64>();
            // Without alternatives, what the token leaves went to nobody knows what.
            let total =
                if token.alternatives.is_empty() && offers.is_empty() { 1.0 } else { total.max(f64::MIN_POSITIVE) };
            allowed *= total.min(1.0);

            let reached = branches[0].probability;
            branches[0].probability *= chosen / total;
            for (other, log_probability) in &token.alternatives {
                let probability = reached * f64::from(*log_probability).exp() / total;
                let start = format!("{before}{other}").get(from..).and_then(Spelling::of_json);
                match start {
                    Some(start) if !start.may_become(&own) || goes_on(&start, &own, token, place) => {
                        branches.push(Branch { start, probability });
                    }
                    // Only another way to spell the same answer.
                    _ => branches[0].probability += probability,
                }
            }
        }
        let offered = offers.iter().find(|offer| offer.written == *written);
        let offered = offered.or_else(|| offers.iter().find(|offer| is_alike(&offer.value, written)));
        let value = if written.is_null() { Some(Value::Null) } else { offered.map(|offer| offer.value.clone()) };
        Self { value, offers, branches, allowed, is_scored: !scores.is_empty(), quote: None, prior: None }
    }

    /// The probability of each of `values`. A branch's is shared equally by the offers, or the texts, that lie on it.
    pub(super) fn shares(&self, values: &[&Value]) -> Vec<f64> {
        let mut leaves: Vec<_> = self.offers.iter().map(|offer| (Spelling::of(&offer.written), &offer.value)).collect();
        let is_leaf = |value: &&&Value| value.is_null() || self.offers.is_empty();
        leaves.extend(values.iter().filter(is_leaf).map(|value| (Spelling::of(value), *value)));
        // Code may have respelled the answer, as it turns a sign into a currency's code.
        leaves.extend(self.value.iter().map(|value| (self.branches[0].start.clone(), value)));

        let mut shares = vec![0.0; values.len()];
        for (index, branch) in self.branches.iter().enumerate() {
            let mut reached: Vec<&Value> = Vec::new();
            for (spelling, value) in &leaves {
                let is_the_answer = *spelling == self.branches[0].start;
                let lies_on_it = branch.start.may_become(spelling) && is_the_answer == (index == 0);
                if lies_on_it && !reached.iter().any(|known| is_alike(known, value)) {
                    reached.push(value);
                }
            }
            for (share, value) in shares.iter_mut().zip(values) {
                if reached.iter().any(|own| is_alike(own, value)) {
                    *share += branch.probability / reached.len() as f64;
                }
            }
        }
        shares
    }

    /// The offers on the branches that are at least this likely.
    pub(super) fn likely_offers(&self, least: f64) -> impl Iterator<Item = &Offer> {
        let likely: Vec<_> = self.branches.iter().filter(|branch| branch.probability >= least).collect();
        self.offers.iter().filter(move |offer| {
            let spelling = Spelling::of(&offer.written);
            likely.iter().any(|branch| !branch.start.letters.is_empty() && branch.start.may_become(&spelling))
        })
    }
}

/// Whether the answer's own token closed it, and the other only put a comma or a space there, to go on.
fn goes_on(other: &Spelling, own: &Spelling, token: &TokenScore, place: &Range<usize>) -> bool {
    token.bytes.end >= place.end && other.is_quoted && !other.is_whole && other.letters == own.letters
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each step is the token that was taken, and then the others, with their probabilities.
    fn pointed(steps: &[&[(&str, f32)]], offers: Vec<Offer>) -> Pointed {
        let (mut text, mut scores) = (String::from(r#"{"a":"#), Vec::new());
        for step in steps {
            let mut score = TokenScore::new(text.len()..text.len() + step[0].0.len(), step[0].1.ln());
            score.alternatives = step[1..].iter().map(|(token, share)| (token.to_string(), share.ln())).collect();
            text.push_str(step[0].0);
            scores.push(score);
        }
        let written = serde_json::from_str::<Value>(&text).unwrap()["a"].clone();
        Pointed::new(&written, &(6..text.len() - 1), &text, &scores, offers)
    }

    fn rounded(shares: Vec<f64>) -> Vec<f64> {
        shares.into_iter().map(|share| (share * 100.0).round()).collect()
    }

    #[test]
    fn one_answer_ranks_all_offers() {
        let offer =
            |print: &str| Offer { written: print.into(), value: print.parse::<f64>().unwrap().into(), place: None };
        let steps: [&[_]; 4] =
            [&[(" \"", 0.9), (" null", 0.1)], &[("12", 0.4), ("7", 0.1)], &[(".50", 1.0)], &[("\"}", 1.0)]];
        let pointed = pointed(&steps, ["12.50", "7.00", "75.00", "3.00"].map(offer).into());
        assert_eq!(pointed.value, Some(json!(12.5)));
        let shares = pointed.shares(&[&json!(12.5), &json!(7.0), &json!(3.0), &Value::Null]);
        assert_eq!(rounded(shares), [72.0, 9.0, 0.0, 10.0]);
        assert!((pointed.allowed - 0.5).abs() < 1e-6);
    }

    #[test]
    fn a_text_could_have_ended_sooner_or_gone_on() {
        let steps: [&[_]; 4] =
            [&[(" \"", 1.0)], &[("Mill", 1.0)], &[(" Yard", 0.8), ("\"}", 0.2)], &[("\"}", 0.5), (",", 0.5)]];
        let shares =
            pointed(&steps, Vec::new()).shares(&[&json!("Mill Yard"), &json!("Mill"), &json!("Mill Yard Ely")]);
        assert_eq!(rounded(shares), [40.0, 20.0, 40.0]);
    }
}
