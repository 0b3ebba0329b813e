//! Whether a task that lists no packs gets the roles of `bills` for a document.
//!
//! Both the schema and the document must fit the pack, and one of them must do so plainly. A field named `total` on a
//! page with a `Total` could as well be a payslip's.

use rightshape_page::kinds::{Kind, Title};
use rightshape_page::table::Role;
use rightshape_page::{Layout, loose_words};

use super::roles::Basis;
use crate::lint::{Linter, ListKind};

/// What a document must show for a task's roles to apply to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Demand {
    /// The task lists its packs.
    #[default]
    Nothing,
    /// The schema says that it is for bills. The document needs an amount, and no sign of being something else.
    AnAmount,
    /// The schema looks like a bill's. The document needs a title or a total.
    TitleOrTotal,
    /// Some field has a role. The document must plainly be a bill.
    PlainBill,
    /// No field has a role.
    Impossible,
}

impl Demand {
    pub fn of(linter: &Linter) -> Self {
        if linter.lists_packs {
            return Self::Nothing;
        }
        let roles = linter.roles.iter();
        let plain = roles.clone().filter(|own| own.basis > Basis::VagueName && !own.role.is_base);
        let has_total = plain.clone().any(|own| matches!(own.sum(), Some(Role::Total | Role::Due)));
        let has_items = linter.lists.iter().any(|list| list.kind == ListKind::Items);
        let is_mostly_roles = 2 * roles.clone().count() >= linter.leaves.iter().filter(|own| !own.in_list).count();
        if roles.clone().all(|own| own.role.is_base) {
            Self::Impossible
        } else if names_bills(linter) {
            Self::AnAmount
        } else if plain.clone().any(|own| own.role.telling) || (has_total && (is_mostly_roles || has_items)) {
            Self::TitleOrTotal
        } else {
            Self::PlainBill
        }
    }

    pub fn is_met_by(self, layout: &Layout<'_>) -> bool {
        match self {
            Self::Nothing => return true,
            Self::Impossible => return false,
            _ => {}
        }
        let packs = layout.packs();
        // Anything can be a draft, or void.
        let title = Title::of(layout.text, packs).filter(|title| !matches!(title.kind, Kind::Draft | Kind::Void));
        if title.as_ref().is_some_and(|title| title.stands_alone) {
            return true;
        }
        let lines = &layout.statement().lines;
        let has = |roles: &[Role]| lines.iter().any(|line| line.plain_role().is_some_and(|own| roles.contains(&own)));
        let has_total = has(&[Role::Total, Role::Due]);
        let is_shown = match self {
            Self::AnAmount => title.is_some() || !lines.is_empty(),
            Self::TitleOrTotal => title.is_some() || has_total || has(&[Role::Subtotal, Role::Cash]),
            _ => has_total && (title.is_some() || has(&[Role::Subtotal, Role::Cash, Role::Change])),
        };
        // An insurer's invoice has a policy number too, but then it has a number of its own.
        let is_numbered_bill = self != Self::PlainBill && title.is_some_and(|title| title.number.is_some());
        let is_other = || packs.words("other_documents").iter().any(|sign| layout.find_text(sign, 0).is_some());
        is_shown && (is_numbered_bill || !is_other())
    }
}

/// Whether the schema's title or description names a bill or an order.
fn names_bills(linter: &Linter) -> bool {
    let root = &linter.outline[linter.outline.root];
    let words: Vec<_> = root.title.iter().chain(&root.description).flat_map(|text| loose_words(text)).collect();
    words.windows(1).chain(words.windows(2)).any(|phrase| {
        let kind = Kind::named(&phrase.concat(), linter.packs);
        matches!(kind, Some(Kind::Invoice | Kind::CreditNote | Kind::Receipt | Kind::PurchaseOrder))
    })
}
