//! The parts that a task's fields can play, such as `total` or `due_date`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{BASE, PackError};

/// A `[roles.NAME]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FieldRole {
    #[serde(skip)]
    pub name: String,
    /// Whether it is the base pack's, and so applies to every document.
    #[serde(skip)]
    pub is_base: bool,
    /// Only a table that adds to a known role may leave it out.
    #[serde(rename = "type")]
    value_type: Option<ValueType>,
    /// What a field with this role may be called, besides the role's name and its captions.
    pub names: Vec<String>,
    /// Names that may mean other things too.
    pub vague_names: Vec<String>,
    pub captions: Vec<String>,
    /// Captions that count only where no other has a value.
    pub weak_captions: Vec<String>,
    /// Another role, whose captions this one has too.
    pub like: Option<String>,
    pub place: Option<Place>,
    pub of: Option<Owner>,
    /// Whether a schema with such a field is plainly about this pack's documents.
    pub telling: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum ValueType {
    Text,
    /// A token with a digit.
    Code,
    /// The name that heads an address.
    Party,
    Date,
    Number,
    Rate,
    Boolean,
    List,
    /// A member of the objects in a list.
    Cell,
}

/// Where a value stands if it has no caption.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// The name or the address at the top of the first page.
    Letterhead,
    /// The number or the date in the document's title.
    Title,
}

/// Whose number or name it is, where both parties have one.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    Issuer,
    Addressee,
}

impl FieldRole {
    pub fn value_type(&self) -> ValueType {
        self.value_type.unwrap_or(ValueType::Text)
    }
}

/// Adds the roles of `pack`. A known role gains its names and captions, which is how a pack adds a language.
pub(super) fn merge(
    roles: &mut BTreeMap<String, FieldRole>,
    added: BTreeMap<String, FieldRole>,
    pack: &str,
) -> Result<(), PackError> {
    for (name, role) in added {
        let Some(known) = roles.get_mut(&name) else {
            if role.value_type.is_none() {
                return Err(PackError::UntypedRole(name));
            }
            roles.insert(name.clone(), FieldRole { name, is_base: pack == BASE, ..role });
            continue;
        };
        known.names.extend(role.names);
        known.vague_names.extend(role.vague_names);
        known.captions.extend(role.captions);
        known.weak_captions.extend(role.weak_captions);
    }
    for role in roles.values() {
        if let Some(like) = role.like.as_ref().filter(|like| !roles.contains_key(*like)) {
            return Err(PackError::UnknownRole { role: role.name.clone(), like: like.clone() });
        }
    }
    Ok(())
}
