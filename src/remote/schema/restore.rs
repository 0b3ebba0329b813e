//! Undoes a rewrite in an answer. It works on raw JSON, so that no digit and no repeated key is lost.

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{ADDED_NULLS, WRAPPER, has_type, list};

const MAX_DEPTH: usize = 128;

/// An object's members, in order and with repeats.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// `None` if the answer needs no change, or is not of the shape that was asked for.
pub(super) fn restore(answer: &str, guide: &Value, is_wrapped: bool) -> Option<String> {
    let restorer = Restorer { root: guide };
    if !is_wrapped {
        return restorer.strip(answer, &[guide], 0);
    }
    match serde_json::from_str::<Members>(answer).ok()?.0.as_slice() {
        [(name, inner)] if name == WRAPPER => {
            Some(restorer.strip(inner.get(), &[&guide["properties"][WRAPPER]], 0).unwrap_or(inner.get().to_owned()))
        }
        _ => None,
    }
}

struct Restorer<'a> {
    root: &'a Value,
}

impl<'a> Restorer<'a> {
    /// The JSON without its added nulls, or `None` if it has none.
    fn strip(&self, json: &str, schemas: &[&'a Value], depth: usize) -> Option<String> {
        if depth > MAX_DEPTH || !json.contains("null") {
            return None;
        }
        let mut branches = Vec::new();
        schemas.iter().for_each(|schema| self.collect_branches(schema, &mut branches));
        let mut is_changed = false;
        let mut inner = |value: &RawValue, schemas: &[&'a Value]| {
            let stripped = self.strip(value.get(), schemas, depth + 1);
            is_changed |= stripped.is_some();
            stripped.unwrap_or_else(|| value.get().to_owned())
        };

        if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
            let schemas: Vec<_> = branches.iter().filter_map(|branch| branch.get("items")).collect();
            let items: Vec<String> = items.iter().map(|item| inner(item, &schemas)).collect();
            return is_changed.then(|| format!("[{}]", items.join(",")));
        }
        let Members(members) = serde_json::from_str(json).ok()?;
        let branch = branches.iter().find(|branch| fits(branch, &members))?;
        let is_added_null = |(name, value): &&(String, &RawValue)| {
            value.get() == "null" && list(&branch[ADDED_NULLS]).iter().any(|added| added == name)
        };
        let kept = members.iter().filter(|member| !is_added_null(member)).map(|(name, value)| {
            format!("{}:{}", Value::from(name.as_str()), inner(value, &[&branch["properties"][name]]))
        });
        let kept: Vec<String> = kept.collect();
        (is_changed || kept.len() < members.len()).then(|| format!("{{{}}}", kept.join(",")))
    }

    /// Each alternative that `schema` stands for, once.
    fn collect_branches(&self, schema: &'a Value, branches: &mut Vec<&'a Value>) {
        if !branches.iter().any(|known| std::ptr::eq(*known, schema)) {
            branches.push(schema);
            let target = rightshape_mask::references::target(self.root, schema);
            list(&schema["anyOf"]).iter().chain(target).for_each(|branch| self.collect_branches(branch, branches));
        }
    }
}

/// Whether an object is of this branch, going by its keys and its tags.
fn fits(branch: &Value, members: &[(String, &RawValue)]) -> bool {
    has_type(branch, "object")
        && members.iter().all(|(name, value)| {
            branch["properties"].get(name).is_some_and(|property| {
                property["enum"].as_array().is_none_or(|tags| {
                    serde_json::from_str(value.get()).is_ok_and(|value: Value| tags.contains(&value))
                })
            })
        })
}
