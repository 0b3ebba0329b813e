//! Ends a draft where it starts to copy a list that the readers already have.
//!
//! The prompt stays as it is, so its shared start stays cached. Lists are asked for last.

/// The keys of an answer, and those of them whose lists are known.
#[derive(Clone)]
pub(super) struct KnownLists {
    pub keys: Vec<String>,
    pub known: Vec<String>,
}

impl KnownLists {
    /// Where the value of a known list starts in `draft`, if the draft has given every other key before it.
    pub fn opening(&self, draft: &str) -> Option<usize> {
        self.known.first()?;
        let value_of = |key: &String| {
            let quoted = serde_json::Value::from(key.as_str()).to_string();
            let rest = draft
                .match_indices(&quoted)
                .find_map(|(start, _)| draft[start + quoted.len()..].trim_start().strip_prefix(':'))?;
            Some(draft.len() - rest.len())
        };
        let mut last_other = 0;
        for key in self.keys.iter().filter(|key| !self.known.contains(key)) {
            last_other = last_other.max(value_of(key)?);
        }
        let opening = self.known.iter().filter_map(value_of).filter(|&start| start > last_other).min()?;
        draft[opening..].trim_start().starts_with('[').then_some(opening)
    }

    /// `draft` up to the known list, closed with null in its place.
    pub fn closed(&self, draft: &str) -> Option<String> {
        let head = &draft[..self.opening(draft)?];
        Some(format!("{head} null}}{}", if head.trim_start().starts_with("```") { "\n```" } else { "" }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_ends_at_the_list_only_after_the_other_keys() {
        let lists = KnownLists { keys: ["items", "total"].map(String::from).into(), known: vec!["items".into()] };
        assert_eq!(lists.closed(r#"{"total": "9", "items": [{""#).unwrap(), r#"{"total": "9", "items": null}"#);
        assert_eq!(lists.closed(r#"{"total": "9", "items""#), None);
        assert_eq!(lists.closed(r#"{"items": [{"name": "items", "total": 2}"#), None);
    }
}
